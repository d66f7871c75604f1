/* Unpacks a tar or zip file, within the quota. libarchive only parses it. The files are written
 * here, so that no symlink is ever followed. */
#include "programs/unpack/unpack.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "programs/unpack/decompress.h"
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
    READ_BLOCK_SIZE = 64 << 10,

    /* Decompressed blocks that may follow the last member before they count against the quota. */
    FREE_PADDING_BLOCKS = 16,

    /* In place of a descriptor: the data is counted against the quota, but not written. */
    DISCARD = -1,
};

struct extractor {
    struct unpack *job;
    struct archive *archive;
    struct archive_entry *member; /* the current one */
    struct decompressor decompressor;
    bool is_compressed;
    int top; /* the directory UNPACK_RESULT */
    uint64_t strip;
    uint64_t extracted_count;
    mode_t umask;
};

static void extractor_free(struct extractor *extractor)
{
    archive_read_free(extractor->archive);
    decompressor_close(&extractor->decompressor);
    fd_close(&extractor->top);
}

static int fail_damaged_because(struct extractor *extractor, const char *cause)
{
    return fail(&extractor->job->err, "this is no whole tar or zip file (%s)", cause);
}

/* Reports that libarchive could not read the archive. */
static int fail_damaged(struct extractor *extractor)
{
    if (extractor->decompressor.has_failed)
        return fail_damaged_because(extractor, "it is damaged or cut short");

    /* If it has not even recognised a format, the compression may be one that is not supported. */
    if (archive_format(extractor->archive) == 0)
        return fail_damaged_because(extractor,
                                    "a tar file may be packed with gzip, bzip2, xz or zstd");

    const char *cause = archive_error_string(extractor->archive);
    return fail_damaged_because(extractor, cause ? cause : "it is damaged");
}

static int fail_to_write(struct extractor *extractor)
{
    return fail_errno(&extractor->job->err, "cannot write it");
}

/* Validates and strips a name from the archive. Returns its path below the top, which is "" if
 * nothing is left of it, or NULL. */
static char *member_path(struct extractor *extractor, const char *name)
{
    autofree char *path = paths_relative(name, &extractor->job->err);
    if (!path)
        return NULL;

    const char *rest = path;
    for (uint64_t i = 0; i < extractor->strip; i++) {
        const char *slash = strchr(rest, '/');
        if (!slash)
            return xstrdup("");
        rest = slash + 1;
    }
    return xstrdup(rest);
}

/* Raises a file's `size` to `new_size`, and takes the growth from the quota. Holes count too, since
 * whatever copies the file later may fill them. */
static int grow_size(struct extractor *extractor, uint64_t *size, uint64_t new_size)
{
    if (new_size <= *size)
        return 0;

    uint64_t growth = new_size - *size;
    *size = new_size;
    return quota_take(&extractor->job->quota, QUOTA_UNPACKED, growth);
}

static int write_at(int fd, off_t offset, const void *data, size_t len)
{
    if (lseek(fd, offset, SEEK_SET) < 0)
        return -1;
    return io_write_all(fd, data, len);
}

/* Writes the current member's data to `fd`, which may be DISCARD. */
static int extract_data(struct extractor *extractor, int fd)
{
    /* The size in the header may be missing or false, so the blocks are counted as well. */
    uint64_t size = 0;
    int64_t stated_size = archive_entry_size(extractor->member);
    if (stated_size > 0 && grow_size(extractor, &size, (uint64_t)stated_size) < 0)
        return -1;

    for (;;) {
        const void *block;
        size_t len;
        la_int64_t offset;
        int status = archive_read_data_block(extractor->archive, &block, &len, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK || offset < 0)
            return fail_damaged(extractor);

        if (grow_size(extractor, &size, (uint64_t)offset + len) < 0)
            return -1;
        if (fd != DISCARD && write_at(fd, offset, block, len) < 0)
            return fail_to_write(extractor);
    }

    /* The file may end in a hole. */
    if (fd != DISCARD && ftruncate(fd, (off_t)size) < 0)
        return fail_to_write(extractor);
    return 0;
}

static void set_mtime(const struct extractor *extractor, int parent, const char *name)
{
    if (!archive_entry_mtime_is_set(extractor->member))
        return;

    struct timespec mtime = {
        .tv_sec = archive_entry_mtime(extractor->member),
        .tv_nsec = archive_entry_mtime_nsec(extractor->member),
    };
    struct timespec times[] = {mtime, mtime};
    utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
}

static int create_file(struct extractor *extractor, int parent, const char *name)
{
    /* No setuid, setgid or sticky bit. */
    mode_t mode = archive_entry_perm(extractor->member) & ACCESSPERMS;
    autoclose int fd = file_open(parent, name, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (fd < 0)
        return fail_to_write(extractor);

    return extract_data(extractor, fd);
}

static int create_symlink(struct extractor *extractor, int parent, const char *name)
{
    const char *target = archive_entry_symlink(extractor->member);
    if (!target)
        target = "";

    if (symlinkat(target, parent, name) < 0)
        return fail_errno(&extractor->job->err, "cannot make the link");
    return 0;
}

/* Finds the target of a hard link without following any symlink. Returns its open directory and its
 * status, or -1 if it is not a file or a symlink that has been extracted. */
static int find_link_target(const struct extractor *extractor, const char *path, struct stat *info)
{
    const char *name = path_name(path);
    autofree char *dir_path = xformat("./%.*s", (int)(name - path), path);
    autoclose int dir = dir_open(extractor->top, dir_path);
    if (dir < 0)
        return -1;

    if (fstatat(dir, name, info, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(info->st_mode))
        return -1;
    return fd_take(&dir);
}

static int create_hard_link(struct extractor *extractor, int parent, const char *name)
{
    struct error *err = &extractor->job->err;
    autofree char *target = member_path(extractor, archive_entry_hardlink(extractor->member));
    if (!target)
        return fail_in(err, "a hard link");

    struct stat info;
    autoclose int target_dir = find_link_target(extractor, target, &info);
    if (target_dir < 0)
        return fail(err, "a hard link to '%s', which is no earlier file of the archive", target);

    /* It counts in full, since whatever copies the workspace later may duplicate it. */
    if (quota_take(&extractor->job->quota, QUOTA_UNPACKED, (uint64_t)info.st_size) < 0)
        return -1;

    if (linkat(target_dir, path_name(target), parent, name, 0) < 0)
        return fail_errno(err, "cannot make the hard link");
    return extract_data(extractor, DISCARD);
}

/* This and the next function set `implied_dirs` to the number of parents that they create. */
static int create_directory(struct extractor *extractor, const char *path, unsigned *implied_dirs)
{
    unsigned created = 0;
    autoclose int dir = paths_ensure_dir(extractor->top, path, &created, &extractor->job->err);
    if (dir < 0)
        return -1;
    if (created > 0)
        *implied_dirs = created - 1;

    /* The owner must be able to fill it, whatever the archive says. */
    mode_t mode = archive_entry_perm(extractor->member) & ACCESSPERMS & ~extractor->umask;
    fchmod(dir, mode | S_IRWXU);

    return extract_data(extractor, DISCARD);
}

static int create_non_directory(struct extractor *extractor, const char *path,
                                unsigned *implied_dirs)
{
    autoclose int parent =
        paths_ensure_parent(extractor->top, path, implied_dirs, &extractor->job->err);
    if (parent < 0)
        return -1;

    /* A repeated name replaces the earlier member, and is never written through it. */
    const char *name = path_name(path);
    if (unlinkat(parent, name, 0) < 0 && errno != ENOENT)
        return fail_to_write(extractor);

    if (archive_entry_hardlink(extractor->member))
        return create_hard_link(extractor, parent, name);

    int result;
    if (archive_entry_filetype(extractor->member) == AE_IFLNK)
        result = create_symlink(extractor, parent, name);
    else
        result = create_file(extractor, parent, name);
    if (result < 0)
        return -1;

    set_mtime(extractor, parent, name);
    return 0;
}

static bool is_special_file(struct archive_entry *member)
{
    /* A hard link has no type of its own. */
    if (archive_entry_hardlink(member))
        return false;

    mode_t type = archive_entry_filetype(member);
    return type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK;
}

static int extract_member(struct extractor *extractor)
{
    struct unpack *job = extractor->job;
    const char *name = archive_entry_pathname(extractor->member);
    if (!name)
        return fail_damaged(extractor);
    if (archive_entry_is_encrypted(extractor->member))
        return fail(&job->err, "it needs a password; unpack it yourself, and use \"local\"");

    autofree char *path = member_path(extractor, name);
    if (!path)
        return fail_in(&job->err, "the archive is refused");
    if (quota_take(&job->quota, QUOTA_MEMBERS, 1) < 0)
        return -1;

    if (is_special_file(extractor->member)) {
        job->special_files++;
        return extract_data(extractor, DISCARD);
    }
    if (path[0] == '\0')
        return extract_data(extractor, DISCARD);

    unsigned implied_dirs = 0;
    int result;
    if (archive_entry_filetype(extractor->member) == AE_IFDIR)
        result = create_directory(extractor, path, &implied_dirs);
    else
        result = create_non_directory(extractor, path, &implied_dirs);
    if (result < 0)
        return fail_in(&job->err, "the member '%.200s'", name);

    extractor->extracted_count++;
    return quota_take(&job->quota, QUOTA_MEMBERS, implied_dirs);
}

static int extract_members(struct extractor *extractor)
{
    for (;;) {
        int status = archive_read_next_header(extractor->archive, &extractor->member);
        if (status == ARCHIVE_EOF)
            return 0;

        /* A warning is about such things as a name that is not UTF-8. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_damaged(extractor);

        if (extract_member(extractor) < 0)
            return -1;
    }
}

/* libarchive's read callback for a compressed file. */
static la_ssize_t read_decompressed(struct archive *archive, void *context, const void **block)
{
    (void)archive;
    struct decompressor *decompressor = context;

    *block = decompressor->block;
    return decompressor_read(decompressor);
}

static int open_archive(struct extractor *extractor, int fd)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        mem_exhausted();
    extractor->archive = archive;
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);

    int status;
    extractor->is_compressed = decompressor_open(&extractor->decompressor, fd);
    if (extractor->is_compressed)
        status =
            archive_read_open(archive, &extractor->decompressor, NULL, read_decompressed, NULL);
    else
        status = archive_read_open_fd(archive, fd, READ_BLOCK_SIZE);

    if (status != ARCHIVE_OK)
        return fail_damaged(extractor);
    return 0;
}

/* Reads the rest of a compressed stream, so that its checksum is verified. */
static int check_compressed_end(struct extractor *extractor)
{
    for (uint64_t blocks = 1;; blocks++) {
        ssize_t len = decompressor_read(&extractor->decompressor);
        if (len <= 0)
            break;

        if (blocks <= FREE_PADDING_BLOCKS)
            continue;
        if (quota_take(&extractor->job->quota, QUOTA_UNPACKED, (uint64_t)len) < 0)
            return -1;
    }

    if (extractor->decompressor.has_failed)
        return fail_damaged(extractor);
    return 0;
}

/* Only the missing end marker shows that a plain tar file is cut off between two members. */
static int check_uncompressed_end(struct extractor *extractor)
{
    struct archive *archive = extractor->archive;
    if ((archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) != ARCHIVE_FORMAT_TAR)
        return 0;

    /* There is no end marker if no byte was read after the place of the next header. */
    if (archive_filter_bytes(archive, 0) == archive_read_header_position(archive))
        return fail_damaged_because(extractor, "it is cut short");
    return 0;
}

static int check_end(struct extractor *extractor)
{
    if (extractor->is_compressed)
        return check_compressed_end(extractor);
    return check_uncompressed_end(extractor);
}

static mode_t current_umask(void)
{
    /* It can only be read by setting it. */
    mode_t mask = umask(0);

    umask(mask);
    return mask;
}

int unpack_archive(struct unpack *job, int fd, uint64_t strip)
{
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return fail(&job->err, "an archive must be a file; \"local\" copies a folder");
    if (quota_take(&job->quota, QUOTA_INPUT, (uint64_t)info.st_size) < 0)
        return -1;

    CLEANUP(extractor_free)
    struct extractor extractor = {.job = job, .strip = strip, .umask = current_umask()};
    extractor.top = paths_ensure_dir(job->dir, UNPACK_RESULT, NULL, &job->err);
    if (extractor.top < 0)
        return -1;

    if (open_archive(&extractor, fd) < 0)
        return -1;
    if (extract_members(&extractor) < 0)
        return -1;
    if (check_end(&extractor) < 0)
        return -1;

    if (strip > 0 && extractor.extracted_count == 0)
        return fail(&job->err, "\"strip\": %" PRIu64 " leaves nothing of the archive; lower it",
                    strip);
    return 0;
}
