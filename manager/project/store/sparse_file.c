#include "project/store/sparse_file.h"

#include "base/io.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum {
    HOLE_SIZE = 64 << 10
};

/* All bytes are zero if the first one is, and each equals the next. */
static bool is_all_zeros(const char *data, size_t len)
{
    return data[0] == '\0' && memcmp(data, data + 1, len - 1) == 0;
}

static int write_or_skip(int fd, const char *data, size_t len)
{
    if (len < HOLE_SIZE || !is_all_zeros(data, len))
        return io_write_all(fd, data, len);

    if (lseek(fd, (off_t)len, SEEK_CUR) < 0)
        return -1;
    return 0;
}

int sparse_file_write(struct sparse_file *file, const char *data, size_t len)
{
    while (len > 0) {
        size_t chunk = len < HOLE_SIZE ? len : HOLE_SIZE;
        if (write_or_skip(file->fd, data, chunk) < 0)
            return -1;

        file->size += chunk;
        data += chunk;
        len -= chunk;
    }
    return 0;
}

int sparse_file_finish(const struct sparse_file *file)
{
    return ftruncate(file->fd, (off_t)file->size);
}
