/* The part of the parser that reads the `@@` hunks of a text file. */
#pragma once

#include "project/patch/patch.h"
#include "project/patch/reader.h"

/* Reads one or more hunks, starting at the reader's line, and leaves the reader after them. */
int patch_parse_hunks(struct patch_reader *reader, struct patch_file *file);
