#include "cli/policy_file.h"

#include "base/io.h"
#include "base/text.h"
#include "cli/status.h"
#include "sandbox/plan/layers.h"
#include "sandbox/policy/given.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns the descriptor that a path such as - or /dev/fd/5 stands for, or -1. */
static int descriptor_of(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (text_is(path, "-") || text_is(path, "/dev/stdin"))
        return STDIN_FILENO;

    for (size_t i = 0; i < COUNT(folders); i++) {
        if (!text_starts(path, folders[i]))
            continue;

        uint64_t number;
        if (text_number(path + strlen(folders[i]), INT_MAX, &number))
            return (int)number;
    }
    return -1;
}

/* `given` is the descriptor that the path stands for, or -1. */
static int open_source(const char *path, int given)
{
    if (given < 0)
        return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    struct stat info;
    if (fstat(given, &info) < 0)
        return -1;

    /* A file is opened anew, with an offset of its own, so that many calls can share the
     * descriptor. That does not work for a socket, or for another user's pipe. */
    if (S_ISREG(info.st_mode)) {
        int fd = open(fd_path(given).text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    return fcntl(given, F_DUPFD_CLOEXEC, 0);
}

static int close_given(const char *path, int given, struct error *err)
{
    if (close(given) < 0)
        return fail_errno(err, "cannot close %s", path);

    /* That may have been standard input, which a job would otherwise read once more. */
    if (io_fill_standard() < 0)
        return fail_errno(err, "cannot close %s", path);
    return 0;
}

/* `real_path` gets the place of a file that has a name, so that a box can be kept from it. */
static int read_source(const char *path, struct buf *bytes, char **real_path, struct error *err)
{
    int given = descriptor_of(path);
    autoclose int fd = open_source(path, given);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail_errno(err, "cannot read the policy %s", path);

    if (io_read_all(fd, CONFIG_SIZE_MAX, bytes) < 0) {
        if (errno == EFBIG)
            return fail(err, "%s is over 1 MiB; use globs or folders to shorten it", path);
        return fail_errno(err, "cannot read the policy %s", path);
    }

    /* The writer of an empty pipe has failed, and to go on would drop its rules unnoticed. */
    if (!bytes->len && !S_ISREG(info.st_mode))
        return fail(err, "nothing came from %s; write {} for an empty policy", path);

    if (S_ISREG(info.st_mode) && info.st_nlink)
        *real_path = realpath(fd_path(fd).text, NULL);

    if (given >= 0)
        return close_given(path, given, err);
    return 0;
}

/* For --status-fd, so that a program need not find the keys in the error's text. */
static void note_unknown_keys(const cJSON *json)
{
    /* In a newer format they are no mistake. */
    if (json_int(json, "version", POLICY_VERSION) > POLICY_VERSION)
        return;

    const cJSON *member;
    cJSON_ArrayForEach (member, json) {
        const char *key = member->string;
        if (text_is(key, "version") || text_is(key, "$schema"))
            continue;

        struct error unused;
        if (option_by_key(key, &unused) < 0)
            status_note_unknown_key(key);
    }
}

int policy_file_load(struct cli *cli)
{
    struct error *err = &cli->err;

    /* The flag is taken away: the menu is given the rules, since a pipe cannot be read again. */
    const char *path = TAKE(cli->flags[FLAG_POLICY]);
    if (!path)
        return 0;

    autobuf struct buf bytes = {0};
    autofree char *real_path = NULL;
    if (read_source(path, &bytes, &real_path, err) < 0)
        return -1;

    autoconfig struct config_text file = {0};
    if (config_text_parse(path, &bytes, &file, err) < 0)
        return -1;
    note_unknown_keys(file.json);

    /* The values of secrets must not become part of the rules. */
    if (given_take(json_get(file.json, "secrets"), real_path, err) < 0)
        return config_text_blame(&file, "secrets", err);

    autopolicy struct policy rules = {0};
    if (layers_add_file(&rules, &file, "flag", err) < 0)
        return -1;
    policy_extend(&rules, &cli->op.policy);

    policy_free(&cli->op.policy);
    cli->op.policy = rules;
    rules = (struct policy){0};
    return 0;
}
