/* Finds the host-runs files in one state of a project. The search starts from the names on the list
 * and from git repositories. It follows symlinks and git's settings, as far as they stay within the
 * project. */
#pragma once

#include "project/hostruns/file_set.h"
#include "project/hostruns/view.h"

/* Fills `found`, and sorts it. `anchors` must hold every entry of the project for which
 * hostruns_list_is_anchor is true, and may hold others. */
void hostruns_search(const struct hostruns_list *list, const struct hostruns_view *view,
                     const struct catalog *anchors, struct hostruns_file_set *found);
