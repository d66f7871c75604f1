/* box-archive: see protocol.h. It parses files from anywhere, so it gives up the file system, and
 * box checks all that it says. */
#include "programs/archive/protocol.h"

#include "base/error.h"
#include "base/landlock.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 128 << 10,
    MEMORY_MAX = 256 << 20,
};

/* An extended attribute, since tar programs pass over those without a word. */
static const char note_name[] = "user.box.snapshot";

/* It stays until the process exits. Freeing a writer would end a cut-off tar file as if whole. */
static struct archive *archive;

static int fail_archive(struct error *err)
{
    const char *text = archive_error_string(archive);
    int code = archive_errno(archive);
    /* libarchive uses these two for faults of the format. */
    if (code > 0 && code != EILSEQ && code != EINVAL)
        return fail(err, "%s", strerror(code));
    return fail(err, "%s", text ? text : "the archive is damaged");
}

static int write_member(const struct member *member)
{
    struct archive_entry *entry = archive_entry_new2(archive);
    if (!entry)
        mem_exhausted();
    archive_entry_copy_pathname(entry, member->path);
    archive_entry_set_mode(entry, member->facts.mode);
    archive_entry_set_size(entry, (la_int64_t)member->facts.size);
    archive_entry_set_mtime(entry, member->facts.seconds, member->facts.nanoseconds);
    if (*member->link)
        archive_entry_copy_symlink(entry, member->link);
    if (*member->note)
        archive_entry_xattr_add_entry(entry, note_name, member->note, strlen(member->note));
    /* A warning says that a name is not UTF-8, and was written as it is. */
    int result = archive_write_header(archive, entry);
    archive_entry_free(entry);
    return result < ARCHIVE_WARN ? -1 : 0;
}

static int write_tar(struct error *err)
{
    archive = archive_write_new();
    if (archive_write_set_format_pax(archive) != ARCHIVE_OK ||
        archive_write_set_options(archive, "pax:xattrheader=SCHILY") != ARCHIVE_OK ||
        archive_write_open_fd(archive, STDOUT_FILENO) != ARCHIVE_OK)
        return fail_archive(err);
    autoreader struct wire_reader reader = {0};
    for (struct message *message; (message = wire_receive(&reader, ARCHIVE_SOCKET, -1));) {
        struct member member;
        if (message->type == ARCHIVE_END)
            return archive_write_close(archive) == ARCHIVE_OK ? 0 : fail_archive(err);
        if (member_read(message, &member)
                ? write_member(&member) < 0
                : archive_write_data(archive, message->data, message->len) != (ssize_t)message->len)
            return fail_archive(err);
    }
    return fail(err, "box has stopped sending");
}

static char *find_note(struct archive_entry *entry)
{
    const char *name;
    const void *value;
    size_t len;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &len) == ARCHIVE_OK)
        if (text_is(name, note_name) && len)
            return xstrndup(value, len);
    return xstrdup("");
}

static int read_member(struct archive_entry *entry, struct error *err)
{
    static char block[BLOCK_SIZE];
    const char *hard_link = archive_entry_hardlink(entry);
    const char *link = hard_link ? hard_link : archive_entry_symlink(entry);
    autofree char *note = find_note(entry);
    struct member member = {
        .facts = {.seconds = archive_entry_mtime(entry),
                  .nanoseconds = archive_entry_mtime_nsec(entry),
                  .mode = archive_entry_mode(entry),
                  .is_hard_link = hard_link != NULL},
        .path = archive_entry_pathname(entry),
        .link = link ? link : "",
        .note = note,
    };
    if (S_ISREG(member.facts.mode) && !hard_link)
        member.facts.size = (uint64_t)archive_entry_size(entry);
    if (!member.path)
        return fail(err, "a member has no name");
    if (member_send(ARCHIVE_SOCKET, &member) < 0)
        return fail_errno(err, "cannot pass a member on");
    for (uint64_t left = member.facts.size; left;) {
        size_t wanted = left < sizeof(block) ? (size_t)left : sizeof(block);
        ssize_t len = archive_read_data(archive, block, wanted);
        if (len < 0)
            return fail_archive(err);
        /* A sparse file may end in a hole, which libarchive does not fill in. */
        if (len == 0)
            memset(block, 0, (size_t)(len = (ssize_t)wanted));
        if (wire_send(ARCHIVE_SOCKET, ARCHIVE_DATA, block, (size_t)len) < 0)
            return fail_errno(err, "cannot pass data on");
        left -= (uint64_t)len;
    }
    return 0;
}

static int read_tar(struct error *err)
{
    archive = archive_read_new();
    archive_read_support_format_tar(archive);
    if (archive_read_open_fd(archive, STDIN_FILENO, BLOCK_SIZE) != ARCHIVE_OK) {
        fail_archive(err);
        return fail_hint(err, "it must be a plain tar file: a compressed one goes through a pipe, "
                              "as in `zcat FILE | box snapshot import -`");
    }
    for (struct archive_entry *entry;;) {
        int result = archive_read_next_header(archive, &entry);
        if (result == ARCHIVE_EOF)
            return 0;
        /* The one warning that loses nothing is of a name that this locale cannot show. */
        if (result != ARCHIVE_OK && (result != ARCHIVE_WARN || archive_errno(archive) != EILSEQ))
            return fail_archive(err);
        if (read_member(entry, err) < 0)
            return -1;
    }
}

static int confine(struct error *err)
{
    int abi = landlock_abi();
    autoclose int rules = -1;
    if (abi > 0)
        rules = landlock_ruleset(LANDLOCK_FIRST_RIGHTS |
                                     (abi >= LANDLOCK_ABI_SOCKETS ? LANDLOCK_RESOLVE_UNIX : 0),
                                 abi >= LANDLOCK_ABI_SCOPES ? LANDLOCK_SCOPES : 0);
    /* It fails only where the limit is lower already. */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_MAX, MEMORY_MAX});
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        (abi && (rules < 0 || landlock_enter(rules) < 0)))
        return fail_errno(err, "cannot confine box-archive");
    return 0;
}

int main(int argc, char **argv)
{
    bool writes = argc == 2 && text_is(argv[1], "write");
    if (!writes && (argc != 2 || !text_is(argv[1], "read"))) {
        fputs("box-archive is started by `box snapshot export` and `import`\n", stderr);
        return 2;
    }
    /* Reading stays in the C locale: in a UTF-8 one libarchive would normalise names. */
    if (writes)
        setlocale(LC_CTYPE, "C.UTF-8");
    struct error err;
    if (confine(&err) == 0 && (writes ? write_tar(&err) : read_tar(&err)) == 0)
        return wire_send(ARCHIVE_SOCKET, ARCHIVE_END, NULL, 0) < 0;
    wire_send(ARCHIVE_SOCKET, ARCHIVE_ERROR, err.text, strlen(err.text));
    return 1;
}
