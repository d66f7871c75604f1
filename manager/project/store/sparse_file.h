/* Writes a new file from its start, and leaves holes in place of long runs of zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sparse_file {
    int fd;        /* borrowed; of an empty file */
    uint64_t size; /* of all that has been appended, including holes */
};

/* Appends bytes. Fails with errno. */
int sparse_file_write(struct sparse_file *file, const char *data, size_t len);

/* Sets the file's size, which is needed if it ends in a hole. Fails with errno. */
int sparse_file_finish(const struct sparse_file *file);
