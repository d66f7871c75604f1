/* Finds the git repositories in a set of trees, with the directory index of the host-runs check.
 * The index of a large tree is cached, so a later search costs one stat for each directory. */
#pragma once

#include "project/git/layout.h"
#include "registry/places.h"

/* Appends to `finds`. A root that lies in another one, or is no directory, is skipped. */
void hostruns_find_repositories(const struct places *places, const struct strv *roots,
                                struct git_finds *finds);
