/* libarchive only reads. The writing is done here, so that no link is followed. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "programs/unpack/packing.h"
#include "programs/unpack/paths.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PADDING_BLOCKS = 16 /* after the last member, before the rest counts as unpacked */
};

struct reader {
    struct unpack *job;
    struct archive *archive;
    struct archive_entry *member;
    struct packing packing;
    bool is_packed;
    int top;
    uint64_t strip, kept;
    mode_t allowed; /* by the umask */
};

static void reader_free(struct reader *reader)
{
    archive_read_free(reader->archive);
    packing_close(&reader->packing);
    fd_close(&reader->top);
}

static int damaged(struct reader *reader)
{
    const char *cause =
        reader->packing.fault ? reader->packing.fault : archive_error_string(reader->archive);
    if (!reader->packing.fault && !archive_format(reader->archive))
        cause = "a tar file may be packed with gzip, bzip2, xz or zstd";
    return fail(&reader->job->err, "this is no whole tar or zip file (%s)",
                cause ? cause : "it is damaged");
}

/* A name from the archive as a path below the top; "" if nothing is left of it. */
static char *member_path(struct reader *reader, const char *name)
{
    autofree char *path = paths_relative(name, &reader->job->err);
    const char *rest = path;
    for (uint64_t i = 0; rest && *rest && i < reader->strip; i++) {
        rest = strchrnul(rest, '/');
        rest += *rest == '/';
    }
    return rest ? xstrdup(rest) : NULL;
}

/* Counts a file as `size` long, holes included: whatever copies it may fill them. */
static int count_size(struct reader *reader, uint64_t *counted, uint64_t size)
{
    uint64_t more = size > *counted ? size - *counted : 0;
    *counted += more;
    return quota_take(&reader->job->quota, QUOTA_UNPACKED, more);
}

/* With `fd` -1 the data is only counted. The size in a header may be missing or a lie. */
static int read_data(struct reader *reader, int fd)
{
    int64_t stated = archive_entry_size(reader->member);
    uint64_t size = 0;
    if (count_size(reader, &size, stated > 0 ? (uint64_t)stated : 0) < 0)
        return -1;
    for (;;) {
        const void *block;
        size_t len;
        la_int64_t offset;
        int status = archive_read_data_block(reader->archive, &block, &len, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK || offset < 0)
            return damaged(reader);
        if (count_size(reader, &size, (uint64_t)offset + len) < 0)
            return -1;
        if (fd >= 0 && (lseek(fd, offset, SEEK_SET) < 0 || io_write_all(fd, block, len) < 0))
            return fail_errno(&reader->job->err, "cannot write it");
    }
    if (fd >= 0 && ftruncate(fd, (off_t)size) < 0)
        return fail_errno(&reader->job->err, "cannot write it");
    return 0;
}

static int make_file(struct reader *reader, int parent, const char *name)
{
    autoclose int fd = file_open(parent, name, O_WRONLY | O_CREAT | O_EXCL,
                                 archive_entry_perm(reader->member) & 0777);
    return fd < 0 ? fail_errno(&reader->job->err, "cannot write it") : read_data(reader, fd);
}

static int make_link(struct reader *reader, int parent, const char *name)
{
    const char *text = archive_entry_symlink(reader->member);
    if (symlinkat(text ? text : "", parent, name) < 0)
        return fail_errno(&reader->job->err, "cannot make the link");
    return 0;
}

static int make_hard_link(struct reader *reader, int parent, const char *name)
{
    struct error *err = &reader->job->err;
    autofree char *target = member_path(reader, archive_entry_hardlink(reader->member));
    if (!target)
        return fail_in(err, "a hard link");
    autofree char *above = xformat("./%.*s", (int)(path_name(target) - target), target);
    autoclose int folder = dir_open(reader->top, above);
    struct stat info;
    if (folder < 0 || fstatat(folder, path_name(target), &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        S_ISDIR(info.st_mode))
        return fail(err, "a hard link to '%s', which is no earlier file of the archive", target);
    if (quota_take(&reader->job->quota, QUOTA_UNPACKED, (uint64_t)info.st_size) < 0)
        return -1;
    if (linkat(folder, path_name(target), parent, name, 0) < 0)
        return fail_errno(err, "cannot make the hard link");
    return read_data(reader, -1);
}

static int make_member(struct reader *reader, const char *path, unsigned *folders)
{
    struct archive_entry *member = reader->member;
    struct error *err = &reader->job->err;
    const char *name = path_name(path);
    if (archive_entry_filetype(member) == AE_IFDIR) {
        autoclose int folder = paths_open_folder(reader->top, path, folders, err);
        if (folder < 0)
            return -1;
        *folders -= *folders > 0; /* it has been counted as a member */
        fchmod(folder, (archive_entry_perm(member) & reader->allowed) | 0700);
        return read_data(reader, -1);
    }
    autoclose int parent = paths_open_parent(reader->top, path, folders, err);
    if (parent < 0)
        return -1;
    /* A name that comes again replaces the earlier one, and is not written through it. */
    if (unlinkat(parent, name, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot write it");
    if (archive_entry_hardlink(member))
        return make_hard_link(reader, parent, name);
    bool is_link = archive_entry_filetype(member) == AE_IFLNK;
    if ((is_link ? make_link : make_file)(reader, parent, name) < 0)
        return -1;
    struct timespec time = {archive_entry_mtime(member), archive_entry_mtime_nsec(member)};
    if (archive_entry_mtime_is_set(member))
        utimensat(parent, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
    return 0;
}

static int read_member(struct reader *reader)
{
    struct unpack *job = reader->job;
    const char *name = archive_entry_pathname(reader->member);
    mode_t kind = archive_entry_filetype(reader->member);
    bool is_special = kind != AE_IFREG && kind != AE_IFDIR && kind != AE_IFLNK &&
                      !archive_entry_hardlink(reader->member);
    if (!name)
        return damaged(reader);
    if (archive_entry_is_encrypted(reader->member))
        return fail(&job->err, "it needs a password; unpack it yourself, and use \"local\"");
    autofree char *path = member_path(reader, name);
    if (!path)
        return fail_in(&job->err, "the archive is refused");
    if (quota_take(&job->quota, QUOTA_MEMBERS, 1) < 0)
        return -1;
    job->special_files += is_special;
    if (is_special || !*path)
        return read_data(reader, -1);
    unsigned folders = 0;
    reader->kept++;
    if (make_member(reader, path, &folders) < 0)
        return fail_in(&job->err, "the member '%.200s'", name);
    return quota_take(&job->quota, QUOTA_MEMBERS, folders);
}

static la_ssize_t read_packed(struct archive *archive, void *packing, const void **block)
{
    (void)archive;
    *block = ((struct packing *)packing)->block;
    return packing_read(packing);
}

static int open_reader(struct reader *reader, int fd)
{
    if (!(reader->archive = archive_read_new()))
        mem_exhausted();
    archive_read_support_format_tar(reader->archive);
    archive_read_support_format_zip(reader->archive);
    reader->is_packed = packing_open(&reader->packing, fd);
    int status = reader->is_packed
                     ? archive_read_open(reader->archive, &reader->packing, NULL, read_packed, NULL)
                     : archive_read_open_fd(reader->archive, fd, 1 << 16);
    return status == ARCHIVE_OK ? 0 : damaged(reader);
}

/* A packed file ends in its checksum. A plain tar file that is cut between two members shows it
 * only by the lack of its closing blocks. */
static int check_end(struct reader *reader)
{
    ssize_t len = 0;
    for (uint64_t blocks = 0; reader->is_packed && (len = packing_read(&reader->packing)) > 0;)
        if (++blocks > PADDING_BLOCKS &&
            quota_take(&reader->job->quota, QUOTA_UNPACKED, (uint64_t)len) < 0)
            return -1;
    if (!reader->is_packed &&
        (archive_format(reader->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_bytes(reader->archive, 0) == archive_read_header_position(reader->archive))
        reader->packing.fault = "it is cut short";
    return reader->packing.fault ? damaged(reader) : 0;
}

int unpack_archive(struct unpack *job, int fd, uint64_t strip)
{
    mode_t mask = umask(0);
    umask(mask);
    CLEANUP(reader_free)
    struct reader reader = {job, .top = -1, .strip = strip, .allowed = 0777 & ~mask};
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return fail(&job->err, "an archive must be a file; \"local\" copies a folder");
    if (quota_take(&job->quota, QUOTA_INPUT, (uint64_t)info.st_size) < 0 ||
        (reader.top = paths_open_folder(job->folder, UNPACK_RESULT, NULL, &job->err)) < 0 ||
        open_reader(&reader, fd) < 0)
        return -1;
    for (;;) {
        int status = archive_read_next_header(reader.archive, &reader.member);
        if (status == ARCHIVE_EOF)
            break;
        /* A warning is about such things as a name that is not UTF-8. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return damaged(&reader);
        if (read_member(&reader) < 0)
            return -1;
    }
    if (check_end(&reader) < 0)
        return -1;
    if (strip && !reader.kept)
        return fail(&job->err, "\"strip\": %" PRIu64 " leaves nothing of the archive; lower it",
                    strip);
    return 0;
}
