/* The state directories of all projects together. */
#pragma once

#include "registry/places.h"

/* Adds the path of each project in which something may be pending. */
void hostruns_projects_list(const struct places *places, struct strv *projects);

/* Deletes each state directory that has not changed for 30 days, unless something may be pending in
 * a project that still exists. */
void hostruns_projects_prune(const struct places *places);
