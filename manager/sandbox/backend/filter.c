#include "sandbox/backend/filter.h"

#include "base/io.h"

/* Defines filter_strict and filter_nested. */
#include "filter.inc"

int filter_open(bool nested)
{
    if (nested)
        return io_memory_file(filter_nested, sizeof(filter_nested));
    return io_memory_file(filter_strict, sizeof(filter_strict));
}
