/* box fs: files as the box sees them. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "cli/commands/fs_output.h"
#include "cli/status.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MODE_MAX = 07777
};

static int parse_action(struct cli *cli, enum files_action *action)
{
    const char *subcommand = cli->words.items[0];
    for (int each = 0; each < FILES_ACTION_COUNT; each++) {
        if (text_is(files_action_name(each), subcommand)) {
            *action = each;
            return 0;
        }
    }
    return fail_usage(&cli->err, "`box fs` has no '%s'", subcommand);
}

/* Leaves `size` alone if the flag is not given. */
static int parse_size(struct cli *cli, enum flag_id id, uint64_t *size)
{
    const char *text = cli->flags[id];
    if (text && !text_number(text, INT64_MAX, size))
        return fail_usage(&cli->err, "--%s takes a number of bytes, not '%s'", flag_table[id].name,
                          text);
    return 0;
}

static int parse_mode(struct cli *cli, uint64_t *mode)
{
    const char *text = cli->flags[FLAG_MODE];
    if (!text)
        return 0;

    *mode = strtoull(text, NULL, 8);
    bool is_octal = *text && strspn(text, "01234567") == strlen(text);
    if (!is_octal || *mode > MODE_MAX)
        return fail_usage(&cli->err, "--mode takes an octal number such as 644, not '%s'", text);
    return 0;
}

static int parse_flags(struct cli *cli, struct files_request *request)
{
    request->box = cli->flags[FLAG_BOX];
    request->recursive = cli->flags[FLAG_RECURSIVE];
    request->force = cli->flags[FLAG_FORCE];
    request->dry_run = cli->flags[FLAG_DRY_RUN];

    if (parse_mode(cli, &request->mode) < 0)
        return -1;
    if (parse_size(cli, FLAG_OFFSET, &request->offset) < 0)
        return -1;
    return parse_size(cli, FLAG_LENGTH, &request->length);
}

/* Adds the operands that are paths in the box. Without any, that is the current folder. */
static void add_paths(const struct cli *cli, enum files_action action, struct strv *paths)
{
    if (action == FILES_PATCH)
        return;

    for (size_t i = 1; i < cli->words.count; i++)
        strv_add(paths, cli->words.items[i]);
    if (!paths->count)
        strv_add(paths, ".");
}

/* The operand of `box fs patch` is a file on the host. `*fd` stays -1 for standard input. */
static int open_patch_file(struct cli *cli, int *fd)
{
    const char *name = cli_operand(cli, 1);
    if (!name || text_is(name, "-"))
        return 0;

    *fd = open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (*fd >= 0)
        return 0;

    /* A program would take the code for that of a file in the box. */
    error_set_errno(&cli->err, "cannot read %s on the host", name);
    cli->err.code = 0;
    return -1;
}

int cmd_fs(struct cli *cli)
{
    enum files_action action;
    if (parse_action(cli, &action) < 0)
        return -1;

    autostrv struct strv paths = {0};
    add_paths(cli, action, &paths);
    struct files_request request = files_request_for(action, &paths);
    if (parse_flags(cli, &request) < 0)
        return -1;

    autoclose int patch_file = -1;
    if (action == FILES_PATCH && open_patch_file(cli, &patch_file) < 0)
        return -1;
    request.input_fd = patch_file >= 0 ? patch_file : STDIN_FILENO;
    if (action == FILES_WATCH)
        request.watched_fd = STDOUT_FILENO;

    struct files_result result = {0};
    autofsoutput struct fs_output output = {0};
    fs_output_open(&output, cli->flags[FLAG_JSON], &request, &result);
    int status = op_files(&cli->op, &request, &result, &cli->err);

    status_note_ending(&result.ending);
    return fs_output_finish(&output, status, &cli->err);
}
