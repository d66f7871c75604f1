/* The part of the parser that reads a binary file's change. */
#pragma once

#include "project/patch/patch.h"
#include "project/patch/reader.h"

/* Reads the line "GIT binary patch" and the two blocks after it, without inflating them. Fails with
 * EFBIG if the sizes that the blocks declare are over PATCH_FILE_MAX or PATCH_INFLATED_MAX. */
int patch_parse_binary(struct patch_reader *reader, struct patch_file *file);

/* Inflates the blocks of every binary file. This is a separate, last step, so that a patch that is
 * too large is refused before any of it is inflated. */
int patch_inflate_blocks(struct patch *patch, struct error *err);
