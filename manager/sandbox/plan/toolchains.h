/* Toolchains outside the system's folders, as profiles/toolchains.json describes them.
 * docs/toolchains.md has the format. */
#pragma once

#include "sandbox/plan/builder.h"

/* toolchains.c: shows those that the folders of the user's PATH and the project's venvs use. */
void toolchains_add(struct builder *builder, const struct strv *path);

/* toolchain_view.c: shows one installation. `root` has no links. With `contained`, no link in it
 * is followed out of it. */
void toolchain_show(struct builder *builder, const cJSON *toolchain, const char *root,
                    bool contained);

/* programs.c */

/* Whether a folder holds much more than one program's files. */
bool programs_folder_is_shared(const struct builder *builder, const char *folder);

/* Whether a path lies in the system's folders, which every box has. */
bool programs_in_system(const struct builder *builder, const char *path);
