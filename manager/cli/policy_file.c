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

/* The descriptor that a path stands for, or -1. */
static int descriptor_of(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    uint64_t number;
    for (size_t i = 0; i < COUNT(folders); i++)
        if (text_starts(path, folders[i]) &&
            text_number(path + strlen(folders[i]), INT_MAX, &number))
            return (int)number;
    return text_is(path, "-") || text_is(path, "/dev/stdin") ? STDIN_FILENO : -1;
}

/* A file is opened anew, so that many calls can share one descriptor. A socket cannot be, nor can
 * another user's pipe. */
static int open_source(const char *path, int given)
{
    struct stat info;
    if (given < 0)
        return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fstat(given, &info) < 0)
        return -1;
    int fd = S_ISREG(info.st_mode) ? open(fd_path(given).text, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 ? fd : fcntl(given, F_DUPFD_CLOEXEC, 0);
}

/* `stored` gets the file's real path, if it has one. */
static int read_source(const char *path, struct buf *bytes, char **stored, struct error *err)
{
    int given = descriptor_of(path);
    autoclose int fd = open_source(path, given);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || io_read_all(fd, CONFIG_SIZE_MAX, bytes) < 0)
        return errno == EFBIG
                   ? fail(err, "%s is over 1 MiB; use globs or folders to shorten it", path)
                   : fail_errno(err, "cannot read the policy %s", path);
    /* Its writer has failed, and going on would drop the rules unnoticed. */
    if (!bytes->len && !S_ISREG(info.st_mode))
        return fail(err, "nothing came from %s; write {} for an empty policy", path);
    *stored = S_ISREG(info.st_mode) && info.st_nlink ? realpath(fd_path(fd).text, NULL) : NULL;
    /* Standard input too: a job would read the file once more. */
    if (given >= 0 && (close(given) < 0 || io_fill_standard() < 0))
        return fail_errno(err, "cannot close %s", path);
    return 0;
}

static void note_unknown_key(const cJSON *json)
{
    const cJSON *item;
    struct error unused;
    if (json_int(json, "version", POLICY_VERSION) > POLICY_VERSION)
        return;
    cJSON_ArrayForEach (item, json)
        if (!text_is(item->string, "version") && !text_is(item->string, "$schema") &&
            option_by_key(item->string, &unused) < 0)
            status_note_unknown_key(item->string);
}

int policy_file_load(struct cli *cli)
{
    const char *path = TAKE(cli->flags[FLAG_POLICY]);
    struct error *err = &cli->err;
    autobuf struct buf bytes = {0};
    autofree char *stored = NULL;
    autoconfig struct config_text file = {0};
    autopolicy struct policy rules = {0};
    if (!path)
        return 0;
    if (read_source(path, &bytes, &stored, err) < 0 ||
        config_text_parse(path, &bytes, &file, err) < 0)
        return -1;
    note_unknown_key(file.json);
    if (given_take(json_get(file.json, "secrets"), stored, err) < 0)
        return config_text_blame(&file, "secrets", err);
    if (layers_add_file(&rules, &file, "flag", err) < 0)
        return -1;
    policy_extend(&rules, &cli->op.policy);
    policy_free(&cli->op.policy);
    cli->op.policy = rules;
    rules = (struct policy){0};
    return 0;
}
