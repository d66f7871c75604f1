/* box fs: files as the box sees them. A job in the box does the work: see fs/serve.h. */
#include "cli/fs_output.h"

#include "base/text.h"
#include "cli/host_runs.h"
#include "cli/job_box.h"
#include "cli/status.h"
#include "cli/workspace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum verb_trait {
    CHANGES = 1,
    READS_INPUT = 2,
    QUIET = 4,
    NAMES_INPUT = 8, /* its operand is a file of the host's */
    MANY_PATHS = 16,
};

static const struct verb {
    const char *name;
    enum fs_form form;
    unsigned traits;
} verbs[] = {
    {"read", FS_SHOWS_BYTES, 0},
    {"write", FS_SHOWS_ONE, CHANGES | READS_INPUT | QUIET},
    {"ls", FS_SHOWS_MANY, 0},
    {"stat", FS_SHOWS_ONE, 0},
    {"mkdir", FS_SHOWS_MANY, CHANGES | QUIET | MANY_PATHS},
    {"mv", FS_SHOWS_ONE, CHANGES | QUIET},
    {"rm", FS_SHOWS_MANY, CHANGES | QUIET | MANY_PATHS},
    {"patch", FS_SHOWS_MANY, CHANGES | READS_INPUT | NAMES_INPUT},
    {"watch", FS_SHOWS_EVENTS, 0},
};

/* The flags that a guard sees among a call's arguments. */
static const struct {
    enum flag_id id;
    const char *key;
} verb_flags[] = {{FLAG_RECURSIVE, "recursive"}, {FLAG_FORCE, "force"},   {FLAG_DRY_RUN, "dry_run"},
                  {FLAG_MODE, "mode"},           {FLAG_OFFSET, "offset"}, {FLAG_LENGTH, "length"}};

static int find_verb(struct cli *cli, const struct verb **found)
{
    const struct verb *verb = verbs;
    while (!text_is(verb->name, cli->words.items[0]))
        if (++verb == verbs + COUNT(verbs))
            return fail(&cli->err, "`box fs` has no '%s'", cli->words.items[0]);
    *found = verb;
    return 0;
}

static int read_size(struct cli *cli, enum flag_id id, uint64_t *size)
{
    if (cli->flags[id] && !text_number(cli->flags[id], INT64_MAX, size))
        return fail(&cli->err, "--%s takes a number of bytes, not '%s'", flag_table[id].name,
                    cli->flags[id]);
    return 0;
}

static int read_request(struct cli *cli, struct fs_request *request)
{
    const char *mode = cli->flags[FLAG_MODE];
    *request = (struct fs_request){.version = FS_VERSION,
                                   .recursive = cli->flags[FLAG_RECURSIVE] != NULL,
                                   .force = cli->flags[FLAG_FORCE] != NULL,
                                   .dry_run = cli->flags[FLAG_DRY_RUN] != NULL,
                                   .length = FS_UNSET,
                                   .mode = mode ? strtoull(mode, NULL, 8) : FS_UNSET};
    if (mode && (!*mode || mode[strspn(mode, "01234567")] || request->mode > 07777))
        return fail(&cli->err, "--mode takes an octal number such as 644, not '%s'", mode);
    return read_size(cli, FLAG_OFFSET, &request->offset) < 0
               ? -1
               : read_size(cli, FLAG_LENGTH, &request->length);
}

/* The file becomes standard input, which is where a question for approval looks. */
static int open_input(struct cli *cli)
{
    autofree char *name = cli->words.count > 1 ? xstrdup(cli->words.items[1]) : NULL;
    if (name)
        strv_remove(&cli->words, 1);
    if (!name || text_is(name, "-"))
        return 0;
    autoclose int fd = open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || dup2(fd, STDIN_FILENO) < 0)
        return fail_errno(&cli->err, "cannot read %s on the host", name);
    return 0;
}

static int open_box(struct cli *cli, const struct verb *verb, struct job_box *box)
{
    autofree char *tool = xformat("fs.%s", verb->name);
    autojson cJSON *arguments = cJSON_CreateObject();
    autostrv struct strv paths = {0};
    strv_extend(&paths, &cli->words);
    strv_remove(&paths, 0);
    if (verb->traits & MANY_PATHS) {
        json_set_strings(arguments, "paths", &paths);
    } else if (paths.count == 2) {
        json_set_string(arguments, "from", paths.items[0]);
        json_set_string(arguments, "to", paths.items[1]);
    } else if (paths.count) {
        json_set_string(arguments, "path", paths.items[0]);
    }
    for (size_t i = 0; i < COUNT(verb_flags); i++) {
        const char *value = cli->flags[verb_flags[i].id];
        if (value)
            json_set(arguments, verb_flags[i].key,
                     *value ? cJSON_CreateString(value) : cJSON_CreateTrue());
    }
    struct guard_call call = {
        .tool = tool, .arguments = arguments, .reads_input = verb->traits & READS_INPUT};
    return job_box_open(cli, call, box);
}

static int run_job(struct cli *cli, const struct verb *verb, struct client *client,
                   struct job_spec *spec, struct fs_job *job)
{
    bool is_watch = verb->form == FS_SHOWS_EVENTS;
    autofsoutput struct fs_output output = {.form = verb->form,
                                            .as_json = cli->flags[FLAG_JSON] || is_watch,
                                            .is_quiet = verb->traits & QUIET,
                                            .err = &cli->err};
    fs_output_open(&output, &spec->output, job);
    strv_add(&spec->argv, FS_PROGRAM);
    strv_extend(&spec->argv, &cli->words);
    job->input = verb->traits & READS_INPUT ? STDIN_FILENO : -1;
    job->output = is_watch ? STDOUT_FILENO : -1;
    bool has_failed = fs_client_run(client, spec, job, &cli->err) < 0;
    status_note_ending(&job->ending);
    return fs_output_end(&output, has_failed);
}

int cmd_fs(struct cli *cli)
{
    autojobbox struct job_box box = {.client = CLIENT_NONE};
    const struct verb *verb;
    struct fs_job job = {0};
    if (find_verb(cli, &verb) < 0 || read_request(cli, &job.request) < 0 ||
        workspace_refuse_restore(cli) < 0)
        return MISUSED;
    if (cli->words.count == 1 && !(verb->traits & NAMES_INPUT))
        strv_add(&cli->words, ".");
    if (((verb->traits & NAMES_INPUT) && open_input(cli) < 0) || open_box(cli, verb, &box) < 0) {
        /* A program takes an errno for that of the file in the box. */
        error_explain_full_disk(&cli->err);
        cli->err.code = 0;
        return FAILED;
    }
    int status = run_job(cli, verb, &box.client, &box.spec, &job);
    return verb->traits & CHANGES ? host_runs_tell(cli, &box.record, AFTER_JOB, status) : status;
}
