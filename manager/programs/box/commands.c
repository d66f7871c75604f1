/* The table of commands. */
#include "cli/commands.h"

#include "base/text.h"
#include "cli/diff.h"
#include "cli/snapshots.h"
#include "cli/undo.h"
#include "mcp/server.h"

#include <limits.h>
#include <string.h>

#define MANY UINT_MAX
#define IN_BOX (TAKES(BOX) | TAKES(JSON))
#define FILE_CALL (IN_BOX | TAKES(ACTOR))
#define COMPARES (IN_BOX | TAKES(PATCH) | TAKES(BRIEF) | TAKES(COLOR))
#define DELETES (IN_BOX | TAKES(FORCE) | TAKES(DRY_RUN))
#define ANSWERS (TAKES(ONCE) | TAKES(RUN) | TAKES(ALWAYS) | TAKES(NOTE))

/* The policy options that a command's help shows. */
#define SHOWS(option) (UINT64_C(1) << OPT_##option)
#define ACCESS (SHOWS(VOLUMES) | SHOWS(HOME) | SHOWS(ALLOW_NET))
#define AGENT (ACCESS | SHOWS(X11) | SHOWS(SEALED) | SHOWS(AGENT))
#define JOB (SHOWS(CWD) | SHOWS(ENV) | SHOWS(TIMEOUT))
#define CALL_GUARDS (SHOWS(APPROVAL) | SHOWS(RATE_LIMIT))
#define OUTPUT_GUARDS (SHOWS(REDACT) | SHOWS(REDACT_PII) | SHOWS(MAX_OUTPUT))
#define GUARDS (CALL_GUARDS | OUTPUT_GUARDS | SHOWS(ALLOW_COMMANDS) | SHOWS(DENY_COMMANDS))

// clang-format off
const struct command command_table[] = {
    {"", cmd_start,
     IN_BOX | TAKES(PROMPT) | TAKES(DETACH) | TAKES(NEW) | TAKES(SESSION_ID) | TAKES(STDIN) |
     TAKES(DRY_RUN) | TAKES(FORCE) | TAKES(VERSION), TAKES_POLICY | NAMES_FOLDER, 0, 1,
     "[OPTIONS] [PATH] [-- AGENT-ARGS]", "start the project's box, or attach to it",
     .example = "git diff | box -p 'review this'", .options = AGENT | SHOWS(DETACH_KEY),
     .own = {{FLAG_FORCE, "do not ask before --new or adopting a .box"},
             {FLAG_JSON, "with -p or --dry-run: print JSON"}}},
    {"run", cmd_run, TAKES(JSON) | TAKES(DRY_RUN) | TAKES(ACTOR),
     TAKES_POLICY | RUNS_WORDS | JOB_STATUS, 1, MANY,
     "[OPTIONS] [--] CMD...", "run one command in a throw-away box, without network",
     .example = "box run --timeout 60 make test", .options = ACCESS | JOB | SHOWS(RESTORE) | GUARDS},
    {"attach", cmd_attach, TAKES(BOX) | TAKES(READ_ONLY), TAKES_DETACH_KEY | NAMES_BOX, 0, 1,
     "[NAME]", "attach to a running agent; Ctrl-\\ detaches",
     .example = "box attach --read-only shop", .alias = "-a", .options = SHOWS(DETACH_KEY)},
    {"ls", cmd_ls, TAKES(JSON), 0, 0, 0,
     "", "list the boxes", .example = "box ls --json", .alias = "-l"},
    {"menu", cmd_menu, 0, 0, 0, 0,
     "", "watch and pick boxes; ? lists the keys", .example = "box menu", .alias = "-m"},
    {"stop", cmd_stop, TAKES(BOX), NAMES_BOX, 0, 1,
     "[NAME]", "end the agent and all jobs", .example = "box stop shop"},
    {"rm", cmd_rm, TAKES(BOX) | TAKES(FORCE), NAMES_BOX, 0, 1,
     "[-f] NAME", "delete a box and its history, never the project",
     .example = "box rm shop", .alias = "--rm"},
    {"create", cmd_create, IN_BOX | TAKES(FORCE) | TAKES(MANIFEST) | TAKES(FROM),
     TAKES_POLICY | NAMES_FOLDER, 1, 1,
     "[OPTIONS] PATH", "make a box with saved options, without starting it",
     .example = "box create --home ~/src/shop", .options = AGENT,
     .own = {{FLAG_FORCE, "approve a manifest, or adopt a .box, unasked"},
             {FLAG_BOX, "with --from: the box that has the snapshot"}}},

    {"diff", cmd_diff, COMPARES, NAMES_FILES, 0, MANY,
     "[--patch] [PATH...]", "show what changed since the last start or `snapshot create`",
     .example = "box diff --patch src"},
    {"undo", cmd_undo, DELETES, NAMES_FILES, 0, MANY,
     "[-f] [PATH...]", "take back what `box diff` shows", .example = "box undo .envrc"},
    {"snapshot", cmd_snapshot_list, IN_BOX, HAS_SUBCOMMANDS, 0, 0,
     "[SUBCOMMAND]", "keep, compare and go back to states of the project",
     .example = "box snapshot create tests-pass"},
    {"snapshot create", cmd_snapshot_create, IN_BOX, 0, 0, 1,
     "[NAME]", "take a snapshot, for `box diff` and `box undo` to start from",
     .example = "box snapshot create tests-pass"},
    {"snapshot list", cmd_snapshot_list, IN_BOX, 0, 0, 0,
     "", "list the snapshots; the default",
     .example = "box snapshot list --json", .alias = "snapshot ls"},
    {"snapshot diff", cmd_snapshot_diff, COMPARES, 0, 0, MANY,
     "[ID [ID]]", "compare a snapshot with the project, or with another",
     .example = "box snapshot diff --patch tests-pass", .snapshots = 2},
    {"snapshot restore", cmd_snapshot_restore, DELETES, NAMES_FILES, 1, MANY,
     "ID [PATH...]", "take the project, or these paths, back to a snapshot",
     .example = "box snapshot restore tests-pass src", .snapshots = 1},
    {"snapshot rm", cmd_snapshot_rm, DELETES, 0, 1, MANY,
     "ID...", "remove snapshots, and erase what only they held",
     .example = "box snapshot rm 3 4", .snapshots = MANY,
     .own = {{FLAG_FORCE, "has no effect, as this never asks"}}},
    {"snapshot clean", cmd_snapshot_clean, DELETES | TAKES(OLDER_THAN), 0, 0, 0,
     "[--older-than AGE]", "prune old snapshots, and reclaim their room",
     .example = "box snapshot clean --older-than 7d",
     .own = {{FLAG_FORCE, "also the one that `box undo` goes back to"}}},
    {"snapshot export", cmd_snapshot_export, IN_BOX | TAKES(FORCE), NAMES_FILES, 2, 2,
     "ID FILE", "write a snapshot as a tar file; - is standard output",
     .example = "box snapshot export tests-pass shop.tar", .snapshots = 1,
     .own = {{FLAG_FORCE, "replace FILE if it exists"}}},
    {"snapshot import", cmd_snapshot_import, IN_BOX, NAMES_FILES, 1, 1,
     "FILE", "add a tar file as a snapshot; - is standard input",
     .example = "box snapshot import shop.tar"},

    {"shell", cmd_shell, TAKES(BOX), TAKES_POLICY | JOB_STATUS | NAMES_BOX, 0, 1,
     "[OPTIONS] [NAME]", "open a shell in the box", .example = "box shell", .options = JOB},
    {"exec", cmd_exec, IN_BOX | TAKES(BACKGROUND) | TAKES(SESSION) | TAKES(ACTOR),
     TAKES_POLICY | RUNS_WORDS | JOB_STATUS, 1, MANY,
     "[OPTIONS] [--] CMD...", "run a command in the box, with the agent's network and keys",
     .example = "box exec --background npm run dev", .options = JOB | GUARDS},
    {"ps", cmd_ps, IN_BOX, 0, 0, 0, "", "list the box's jobs", .example = "box ps"},
    {"logs", cmd_logs, IN_BOX | TAKES(FOLLOW), 0, 0, 1,
     "[-f] [JOB]", "print a job's output, or the agent's", .example = "box logs -f 2"},
    {"wait", cmd_wait, IN_BOX, JOB_STATUS, 1, 1,
     "JOB", "wait for a job, and exit as it does", .example = "box wait 2"},
    {"kill", cmd_kill, TAKES(BOX) | TAKES(SIGNAL), 0, 1, 1,
     "JOB", "end a job and all that it started", .example = "box kill 2"},
    {"send", cmd_send, TAKES(BOX) | TAKES(JOB) | TAKES(NO_ENTER) | TAKES(EOF) | TAKES(ACTOR),
     0, 0, MANY,
     "[--job JOB] TEXT", "type a line to the agent or a job; - is standard input",
     .example = "box send 'now run the tests'"},
    {"screen", cmd_screen, IN_BOX | TAKES(COLOR), 0, 0, 0,
     "", "print the agent's screen", .example = "box screen -b shop"},

    {"fs", cmd_fs, FILE_CALL, TAKES_POLICY | HAS_SUBCOMMANDS, 1, 0,
     "SUBCOMMAND", "work on files as the box sees them",
     .example = "box fs write notes.txt < draft.txt", .options = CALL_GUARDS | OUTPUT_GUARDS},
    {"fs read", cmd_fs, FILE_CALL | TAKES(OFFSET) | TAKES(LENGTH), TAKES_POLICY | NAMES_FILES, 1, 1,
     "[--offset BYTES] [--length BYTES] PATH", "print a file, or a part of it",
     .example = "box fs read --length 200 README.md", .options = CALL_GUARDS | OUTPUT_GUARDS,
     .own = {{FLAG_LENGTH, "print at most this much"}}},
    {"fs write", cmd_fs, FILE_CALL | TAKES(MODE) | TAKES(LENGTH), TAKES_POLICY | NAMES_FILES, 1, 1,
     "[--mode OCTAL] PATH < CONTENTS", "replace a file with standard input, atomically",
     .example = "box fs write notes.txt < draft.txt", .options = CALL_GUARDS},
    {"fs ls", cmd_fs, FILE_CALL | TAKES(RECURSIVE), TAKES_POLICY | NAMES_FILES, 0, 1,
     "[-r] [PATH]", "list a folder, or its whole tree",
     .example = "box fs ls -r src", .options = CALL_GUARDS | OUTPUT_GUARDS},
    {"fs stat", cmd_fs, FILE_CALL, TAKES_POLICY | NAMES_FILES, 1, 1,
     "PATH", "describe a file, or a link itself",
     .example = "box fs stat --json Makefile", .options = CALL_GUARDS},
    {"fs mkdir", cmd_fs, FILE_CALL | TAKES(MODE), TAKES_POLICY | NAMES_FILES, 1, MANY,
     "[--mode OCTAL] PATH...", "make folders, and those above them",
     .example = "box fs mkdir out/logs", .options = CALL_GUARDS},
    {"fs mv", cmd_fs, FILE_CALL | TAKES(FORCE), TAKES_POLICY | NAMES_FILES, 2, 2,
     "[-f] FROM TO", "give a file or folder a new name",
     .example = "box fs mv draft.txt notes.txt", .options = CALL_GUARDS,
     .own = {{FLAG_FORCE, "replace TO if it exists"}}},
    {"fs rm", cmd_fs, FILE_CALL | TAKES(RECURSIVE) | TAKES(FORCE), TAKES_POLICY | NAMES_FILES,
     1, MANY,
     "[-r] [-f] PATH...", "remove files, or trees",
     .example = "box fs rm -r out", .options = CALL_GUARDS,
     .own = {{FLAG_FORCE, "a missing path is no error"}}},
    {"fs patch", cmd_fs, FILE_CALL | TAKES(DRY_RUN) | TAKES(LENGTH), TAKES_POLICY | NAMES_FILES,
     0, 1,
     "[--dry-run] [FILE]", "apply a diff from the host, whole or not at all",
     .example = "box fs patch --dry-run fix.diff", .options = CALL_GUARDS},
    {"fs watch", cmd_fs, FILE_CALL, TAKES_POLICY | NAMES_FILES, 0, 1,
     "[PATH]", "print a line of JSON for each change",
     .example = "box fs watch src", .options = CALL_GUARDS},
    {"mcp", cmd_mcp, TAKES(BOX) | TAKES(FORCE), TAKES_POLICY | NAMES_FOLDER, 0, 1,
     "[OPTIONS] [PATH]", "serve the box to an MCP client, on standard input and output",
     .example = "box mcp --approval smart ~/src/shop", .options = ACCESS | GUARDS,
     .own = {{FLAG_FORCE, "adopt a .box that you did not make"}}},

    {"allow", cmd_allow, TAKES(BOX) | TAKES(RUN), 0, 1, MANY,
     "HOST...", "let the box reach a host, at once and from now on",
     .example = "box allow '*.example.com'"},
    {"deny", cmd_deny, TAKES(BOX) | TAKES(RUN), 0, 1, MANY,
     "HOST...", "keep the box from a host, at once and from now on",
     .example = "box deny example.com"},
    {"port", cmd_port, IN_BOX | TAKES(HOST), HAS_SUBCOMMANDS, 0, 0,
     "[SUBCOMMAND]", "forward ports between a running box and your loopback",
     .example = "box port add 3000"},
    {"port add", cmd_port, IN_BOX | TAKES(HOST), 0, 1, 1,
     "[--host] [HOSTPORT:]PORT", "put a port of the box on your loopback, and print its URL",
     .example = "box port add 8080:3000"},
    {"port rm", cmd_port, IN_BOX | TAKES(HOST), 0, 1, 1,
     "PORT", "stop forwarding a port", .example = "box port rm 8080",
     .own = {{FLAG_HOST, "it was added with --host"}}},
    {"port ls", cmd_port, IN_BOX, 0, 0, 0,
     "", "list the forwarded ports; the default", .example = "box port ls --json"},

    {"asks", cmd_asks, IN_BOX, 0, 0, 1,
     "[ID]", "list the calls and connections that wait for your answer", .example = "box asks",
     .own = {{FLAG_BOX, "only this box's"}}},
    {"approve", cmd_approve, ANSWERS, 0, 1, 1,
     "ID", "say yes to a question from `box asks`", .example = "box approve --run 3fa2c1"},
    {"reject", cmd_reject, ANSWERS, 0, 1, 1,
     "ID", "say no to a question from `box asks`",
     .example = "box reject --note 'use the mirror' 3fa2c1"},
    {"events", cmd_events, IN_BOX | TAKES(FOLLOW) | TAKES(RUNS), 0, 0, 0,
     "[-f]", "print the log of starts, calls, jobs and connections", .example = "box events -f"},

    {"config", cmd_config_show, IN_BOX, HAS_SUBCOMMANDS, 0, 0,
     "[SUBCOMMAND]", "show or change the box's saved settings, or check a policy",
     .example = "box config set home true"},
    {"config show", cmd_config_show, IN_BOX, 0, 0, 0,
     "", "print the saved settings; the default", .example = "box config show --json"},
    {"config set", cmd_config_change, IN_BOX, NAMES_KEY, 2, MANY,
     "KEY VALUE...", "save a policy option, for each start from now on",
     .example = "box config set allow_net example.com"},
    {"config unset", cmd_config_change, IN_BOX, NAMES_KEY, 1, 1,
     "KEY", "forget a saved option", .example = "box config unset allow_net"},
    {"config check", cmd_config_check, IN_BOX | TAKES(POLICY), 0, 0, 0,
     "[--policy FILE]", "check a policy and your config.json, and start nothing",
     .example = "box config check --policy policy.json",
     .own = {{FLAG_JSON, "print the merged policy"}}},
    {"trust", cmd_trust, TAKES(BOX) | TAKES(FORCE) | TAKES(REVOKE), 0, 0, 0,
     "[-f]", "approve what the project's box.json widens", .example = "box trust"},
    {"explain", cmd_explain, IN_BOX, TAKES_POLICY | NAMES_FILES, 0, 1,
     "[OPTIONS] [PATH|HOST]", "show what the box can reach, and why",
     .example = "box explain -H ~/.ssh", .options = AGENT},
    {"doctor", cmd_doctor, TAKES(JSON), 0, 0, 0,
     "", "check this machine, and name the fixes", .example = "box doctor"},
    {"help", cmd_help, 0, 0, 0, 2,
     "[COMMAND [SUBCOMMAND] | start | policy]", "show help", .example = "box help fs read"},
    {"__complete", cmd_complete, 0, RUNS_WORDS, 0, MANY,
     "-- WORD...", "list what the last word could become",
     .example = "box __complete -- attach sh"},
    {0},
};
// clang-format on

const struct command *command_find(const struct command *parent, const char *word)
{
    autofree char *name = parent ? xformat("%s %s", parent->name, word) : xstrdup(word);
    if (!*word || *word == '-' || strchr(word, ' '))
        return NULL;
    for (const struct command *command = command_table; command->run; command++)
        if (text_is(command->name, name) || text_is(command->alias, name))
            return command;
    return NULL;
}

void command_list(const struct command *parent, struct strv *words)
{
    autofree char *prefix = parent ? xformat("%s ", parent->name) : xstrdup("");
    for (const struct command *command = command_table + 1; command->run; command++) {
        if (!text_starts(command->name, prefix))
            continue;
        const char *word = command->name + strlen(prefix);
        if (*word != '_' && !strchr(word, ' '))
            strv_add(words, word);
    }
}
