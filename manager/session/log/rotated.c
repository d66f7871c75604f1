#include "session/log/rotated.h"

#include "base/files.h"
#include "base/io.h"
#include "session/log/job_log.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    /* A job's output is the largest of these logs, and one write may take a file past its limit. */
    READ_MAX = 2 * JOB_LOG_PART_MAX
};

/* Returns 0, which is no file's inode, if `file` is not open. */
static ino_t inode_of(int file)
{
    struct stat info;
    if (file < 0 || fstat(file, &info) < 0)
        return 0;
    return info.st_ino;
}

void rotated_log_read(int folder, const char *newest_name, const char *older_name, int *file,
                      struct buf *text)
{
    /* Open the newest file first. If it differs from ours, nothing more gets written to ours, and
     * so reading that to its end misses nothing. */
    autoclose int newest = file_open(folder, newest_name, O_RDONLY, 0);

    ino_t our_inode = inode_of(*file);
    if (our_inode)
        io_read_all(*file, READ_MAX, text);

    ino_t newest_inode = inode_of(newest);
    if (!newest_inode || newest_inode == our_inode)
        return;

    /* On the first call, and after two rotations, the older file is one that we have not read. */
    autoclose int older = file_open(folder, older_name, O_RDONLY, 0);
    ino_t older_inode = inode_of(older);
    if (older_inode && older_inode != our_inode && older_inode != newest_inode)
        io_read_all(older, READ_MAX, text);

    fd_close(file);
    *file = fd_take(&newest);
    io_read_all(*file, READ_MAX, text);
}
