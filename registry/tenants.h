/* The one thing that a tenant must know about the others: where their projects are.
 *
 * Callers without a tenant count as one more tenant. Never show a caller these paths, or whose they
 * are. */
#pragma once

#include "registry/registry.h"

/* Appends the records of all other tenants. */
int tenants_list_others(const struct places *places, struct records *records, struct error *err);

/* Appends the project of every box of every tenant: these are places that some box can write to. */
int tenants_all_projects(const struct places *places, struct strv *projects, struct error *err);
