/* What one tenant must know of the others: where their projects are. Calls without a tenant count
 * as one more. Never show a caller these paths, or whose they are. */
#pragma once

#include "registry/registry.h"

/* Adds the records of all other tenants. */
int tenants_list_others(const struct places *places, struct records *records, struct error *err);

/* Adds the project of every box, whoever has it: the places that some box can write to. */
int tenants_all_projects(const struct places *places, struct strv *projects, struct error *err);
