/* How box calls box-unpack, in a box whose project is an empty folder:
 *
 *   box-unpack INPUT-BYTES UNPACKED-BYTES MEMBERS copy
 *   box-unpack INPUT-BYTES UNPACKED-BYTES MEMBERS archive STRIP
 *   box-unpack INPUT-BYTES UNPACKED-BYTES MEMBERS git ORIGIN REF DEPTH TOKEN-VARIABLE
 *
 * An argument that does not apply is empty. Notices go to standard output, one a line, and the
 * cause of a failure to standard error. */
#pragma once

#define UNPACK_PROGRAM "/run/box/unpack"
#define UNPACK_SOURCE "/source" /* a local source, read-only */
#define UNPACK_RESULT "result"  /* what it makes, in the project */

enum {
    UNPACK_EXCEEDED = 10 /* the exit status is this plus the quota_id */
};
