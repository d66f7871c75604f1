/* The `box` command: its parsed arguments, and what the commands share. */
#pragma once

#include "ops/context.h"
#include "registry/registry.h"
#include "sandbox/policy/policy.h"
#include "session/client/foreground.h"

enum {
    EXIT_USAGE = 2,
    EXIT_BOX_FAILED = 125
};

/* Flags that are not policy. */
enum flag_id {
    FLAG_PROMPT,
    FLAG_DETACH,
    FLAG_NEW,
    FLAG_SESSION_ID,
    FLAG_STDIN,
    FLAG_DRY_RUN,
    FLAG_FORCE,
    FLAG_BOX,
    FLAG_JSON,
    FLAG_READ_ONLY,
    FLAG_BACKGROUND,
    FLAG_SESSION,
    FLAG_FOLLOW,
    FLAG_JOB,
    FLAG_NO_ENTER,
    FLAG_EOF,
    FLAG_SIGNAL,
    FLAG_COLOR,
    FLAG_REVOKE,
    FLAG_ONCE,
    FLAG_RUN,
    FLAG_ALWAYS,
    FLAG_HOST,
    FLAG_PATCH,
    FLAG_BRIEF,
    FLAG_OLDER_THAN,
    FLAG_MANIFEST,
    FLAG_FROM,
    FLAG_RECURSIVE,
    FLAG_MODE,
    FLAG_OFFSET,
    FLAG_LENGTH,
    FLAG_NOTE,
    FLAG_ACTOR,
    FLAG_RUNS,
    FLAG_POLICY,
    FLAG_STATUS_FD,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
};

#define TAKES(flag) (UINT64_C(1) << FLAG_##flag)

struct flag_def {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL if the flag takes none */
    const char *help;
};

extern const struct flag_def flag_table[FLAG_COUNT];

struct cli {
    const struct command *command;
    const struct command *commands; /* all of them, up to one without `run` */
    const char *flags[FLAG_COUNT];  /* NULL if not given, "" if given without a value */
    struct strv words;              /* operands */
    struct strv rest;               /* after --, for the agent */
    struct op_context op; /* the policy from the flags, and callbacks that use the terminal */
    struct foreground_aside aside;
    struct error err; /* what a command that returns a negative number has failed with */
};

/* What a command returns instead of an exit status. */
enum {
    FAILED = -1,
    MISUSED = -2
};
#define misuse(cli, ...) (error_set(&(cli)->err, __VA_ARGS__), MISUSED)

enum command_trait {
    TAKES_POLICY = 1,
    TAKES_DETACH_KEY = 2,
    RUNS_WORDS = 4, /* its options end where the command to run begins */
    JOB_STATUS = 8, /* it exits as a job does, so its own failure is 125 */
    HAS_SUBCOMMANDS = 16,
    /* What its operands are. */
    NAMES_BOX = 32,
    NAMES_FOLDER = 64,
    NAMES_FILES = 128,
    NAMES_KEY = 256, /* the first: of the policy */
};

struct command {
    const char *name; /* two words for a subcommand, whose second stays first in cli->words */
    int (*run)(struct cli *cli);
    uint64_t flags;
    unsigned traits;
    unsigned min_words, max_words; /* after its name */
    const char *usage, *summary, *example;
    const char *alias;  /* a flag that stands for it, or a second name */
    unsigned snapshots; /* how many of its first operands name one */
    uint64_t options;   /* the policy options that its help shows */
    struct {
        enum flag_id id;
        const char *help;
    } own[2]; /* flags that mean something else here than flag_table says */
};

/* output.c: all text is escaped, and messages go to standard error. */
PRINTF(1, 2) void say(const char *format, ...);
void say_all(const struct strv *notices);

/* What the box's supervisor has had to tell. Returns `status`. */
int say_news(const struct cli *cli, const char *id, int status);
void print_json(const cJSON *json);
bool wants_color(void);

/* For a terminal, which gets the text and its colours, and no other control. A NUL or a newline
 * must end the bytes. */
void print_tamed(const char *bytes, size_t len);

/* Prints rows of `columns` cells each, aligned; the first row is the heading. */
void print_table(const struct strv *cells, size_t columns);

/* Asks on the terminal: 1 for yes, 0 for no, -1 if there is no terminal. */
PRINTF(1, 2) int ask(const char *format, ...);

/* callbacks.c: notices go to standard error, and questions to the terminal. */
extern const struct op_callbacks cli_callbacks;

/* The box that the command line names, by its operand or with -b; or NULL. Fails if it has both. */
int cli_box_name(struct cli *cli, const char **name);

/* target.c */

/* The box named by -b or the operand, else the current folder's. With `or_only_running`, the one
 * box that runs will do. It may be damaged. */
int target_find(struct cli *cli, bool or_only_running, struct record *record);

/* The project that a folder belongs to, or NULL. */
char *target_search(const struct cli *cli, const char *folder);

/* The usable box of a folder, or of -b. With `create`, a folder without one gets one. */
int target_open(struct cli *cli, const char *folder, bool create, struct record *record);

/* Makes the box at exactly this path, asking before it adopts a .box. */
int target_claim(struct cli *cli, const char *path, bool create, struct record *record);

/* Connects to the box of target_find, which must be running. */
int target_connect(struct cli *cli, struct client *client);

/* job.c */

/* The job's environment, folder and limits, for the box that a greeting describes. */
int job_prepare(struct cli *cli, const struct running_box *box, bool from_here,
                struct job_spec *spec, struct policy *policy);

/* Runs a job in the foreground, reports its end, and returns the exit status. */
int job_run(struct cli *cli, struct client *client, struct job_spec *spec,
            const struct policy *policy, enum input_mode input);

/* Says why box ended a job, if it did. */
void job_say_limit(const struct job_ending *ending);

/* preview.c: the box of -b or of the current folder; or, where there is none, a record for the one
 * that `box .` would make. Creates nothing. */
int preview_record(struct cli *cli, struct record *record);

/* dry_run.c: prints the helper's command line for the box, or a throw-away one for `record` NULL.
 */
int dry_run(struct cli *cli, const char *project, const struct record *record);

/* cmd_attach.c: attaches on a greeted connection, and reports how that ended. */
int attach_and_report(struct cli *cli, struct client *client, const struct record *record);

/* cmd_start.c: the command that `word` is a slip for, if it is no path; else NULL. */
const char *start_meant_command(const struct cli *cli, const char *word);

int cmd_start(struct cli *cli);
int cmd_run(struct cli *cli);
int cmd_attach(struct cli *cli);
int cmd_ls(struct cli *cli);
int cmd_stop(struct cli *cli);
int cmd_rm(struct cli *cli);
int cmd_create(struct cli *cli);
int cmd_menu(struct cli *cli);
int cmd_exec(struct cli *cli);
int cmd_shell(struct cli *cli);
int cmd_ps(struct cli *cli);
int cmd_logs(struct cli *cli);
int cmd_wait(struct cli *cli);
int cmd_kill(struct cli *cli);
int cmd_send(struct cli *cli);
int cmd_screen(struct cli *cli);
int cmd_config_show(struct cli *cli);
int cmd_config_change(struct cli *cli);
int cmd_config_check(struct cli *cli);
int cmd_trust(struct cli *cli);
int cmd_explain(struct cli *cli);
int cmd_doctor(struct cli *cli);
int cmd_allow(struct cli *cli);
int cmd_deny(struct cli *cli);
int cmd_asks(struct cli *cli);
int cmd_approve(struct cli *cli);
int cmd_reject(struct cli *cli);
int cmd_events(struct cli *cli);
int cmd_port(struct cli *cli);
int cmd_diff(struct cli *cli);
int cmd_undo(struct cli *cli);
int cmd_fs(struct cli *cli);

int menu_open(struct cli *cli, bool create_here);

/* cmd_jobs.c: the job that `word` names. */
int job_parse_id(struct cli *cli, const char *word, int64_t *id);
