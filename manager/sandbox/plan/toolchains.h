/* Toolchains that are installed outside the system's folders, such as by nvm or pyenv.
 * profiles/toolchains.json describes them; see docs/internals/toolchains.md. */
#pragma once

#include "sandbox/plan/builder.h"

/* The `why` of a toolchain's grants is this, followed by its name. */
#define WHY_TOOLCHAIN_PREFIX "toolchain "

/* Shows the toolchains that the folders of the user's PATH, and the project's venvs, use. */
void toolchains_add(struct builder *builder, const struct strv *path_folders);
