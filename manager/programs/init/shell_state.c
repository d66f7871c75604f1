/* A session's file, in the box's home, is a list of strings that each end with NUL: the format's
 * name, the folder, and then NAME=VALUE for each variable that was set and NAME for each that was
 * unset. Only changes are kept, so the caller's keys and terminal never go stale in it. */
#include "programs/init/init.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER "/box/.local/state/box/sessions"
#define HEADING "box session "

enum {
    SESSION_VERSION = 1,
    STATE_MAX = 4 << 20,
    STRINGS_MAX = 4096,
    LOCK_WAIT_MS = 1000,
    LOCK_POLL_MS = 5
};

/* The first argument is where to dump; the rest are the command. A script may set a trap of its
 * own, so its end dumps too. A lone word is a command line unless it names a program. */
#define DUMP "/run/box/init --dump-state \"$__box_dump\""
#define ON_EXIT "trap '" DUMP "' EXIT; __box_dump=$1; shift; "
#define FINISH "__box_status=$?; " DUMP "; exit $__box_status"
#define EVALUATE "__box_script=$1; shift; eval \" $__box_script\"; " FINISH
#define RUN_WORDS ON_EXIT "\"$@\""
#define RUN_SCRIPT ON_EXIT EVALUATE
#define RUN_LINE ON_EXIT "if command -v -- \"$1\" >/dev/null; then \"$1\"; exit; fi; " EVALUATE

static char *dump_path(pid_t keeper)
{
    return xformat("/run/box/state.%d", keeper);
}

static unsigned long version_of(const struct strv *strings)
{
    bool is_ours = strings->count && text_starts(strings->items[0], HEADING);
    return is_ours ? strtoul(strings->items[0] + strlen(HEADING), NULL, 10) : 0;
}

static bool read_strings(const char *path, struct strv *strings)
{
    autobuf struct buf text = {0};
    if (file_read_trusted(path, STATE_MAX, &text) < 0)
        return false;
    for (size_t at = 0; at < text.len && strings->count <= STRINGS_MAX;
         at += strlen(text.data + at) + 1)
        strv_add(strings, text.data + at);
    return strings->count >= 2 && strings->count <= STRINGS_MAX &&
           version_of(strings) == SESSION_VERSION;
}

static void write_strings(int dir, const char *name, const struct strv *strings)
{
    autobuf struct buf text = {0};
    strv_each (string, strings)
        buf_add(&text, string, strlen(string) + 1);
    file_replace(dir, name, text.data, text.len, false);
}

static void unset(struct strv *env, const char *name)
{
    for (size_t i = 0; i < env->count; i++)
        if (text_starts(env->items[i], name) && env->items[i][strlen(name)] == '=')
            strv_remove(env, i);
}

/* -c, alone or with the letters that commonly join it, as in `bash -lc`. */
static bool is_script_flag(const char *word)
{
    return word[0] == '-' && strchr(word, 'c') && word[1 + strspn(word + 1, "celu")] == '\0';
}

/* `cd` and `export` only count in the shell that stays to the end. So that shell runs the words
 * itself, and also the script of `sh -c SCRIPT`, and a lone argument as a command line. */
static void wrap_in_shell(struct job_spec *spec, pid_t keeper)
{
    char **words = spec->argv.items;
    size_t count = spec->argv.count;
    bool is_shell = text_is(path_name(words[0]), "sh") || text_is(path_name(words[0]), "bash");
    bool has_script = is_shell && count >= 3 && is_script_flag(words[1]);
    struct strv argv = {0};
    strv_add(&argv, has_script                       ? words[0]
                    : access("/bin/bash", X_OK) == 0 ? "/bin/bash"
                                                     : "/bin/sh");
    strv_add(&argv, has_script ? words[1] : "-c");
    strv_add(&argv, has_script ? RUN_SCRIPT : count == 1 ? RUN_LINE : RUN_WORDS);
    strv_add(&argv, has_script && count > 3 ? words[3] : "box");
    strv_add_owned(&argv, dump_path(keeper));
    for (size_t i = has_script ? 2 : 0; i < count; i++)
        if (!has_script || i != 3)
            strv_add(&argv, words[i]);
    strv_free(&spec->argv);
    spec->argv = argv;
}

bool shell_state_enter(struct job_spec *spec, pid_t keeper)
{
    autofree char *path = path_join(FOLDER, spec->session);
    autostrv struct strv state = {0};
    if (read_strings(path, &state)) {
        if (access(state.items[1], X_OK) == 0) {
            free(spec->cwd);
            spec->cwd = xstrdup(state.items[1]);
        } else if (!spec->cwd_over) {
            autofree char *shown = text_escape(spec->cwd);
            dprintf(STDERR_FILENO, "box: the session's folder is gone, so this starts in %s\n",
                    shown);
        }
        for (size_t i = 2; i < state.count; i++) {
            if (strchr(state.items[i], '='))
                strv_put(&spec->env, state.items[i]);
            else
                unset(&spec->env, state.items[i]);
        }
    }
    wrap_in_shell(spec, keeper);
    return version_of(&state) <= SESSION_VERSION;
}

int shell_state_dump(const char *file)
{
    autostrv struct strv state = {0};
    autofree char *here = getcwd(NULL, 0), *folder = path_parent(file);
    autoclose int dir = dir_open(AT_FDCWD, folder);
    strv_add_owned(&state, xformat(HEADING "%d", SESSION_VERSION));
    strv_add(&state, here ? here : "");
    for (char **pair = environ; *pair; pair++)
        strv_add(&state, *pair);
    write_strings(dir, path_name(file), &state);
    return 0;
}

/* --env is for one call, so what the session had under such a name comes back. */
static void keep_overridden(const struct job_spec *spec, const struct strv *found,
                            struct strv *state)
{
    autofree char *path = path_join(FOLDER, spec->session);
    autostrv struct strv before = {0};
    if (!spec->env_over.count || !read_strings(path, &before))
        return;
    for (size_t i = 2; i < before.count; i++) {
        autofree char *name = xstrndup(before.items[i], strcspn(before.items[i], "="));
        if (text_is(strv_get(&spec->env_over, name), strv_get(found, name)))
            strv_add(state, before.items[i]);
    }
}

void shell_state_keep(const struct job_spec *spec, pid_t keeper)
{
    autofree char *dump = dump_path(keeper);
    autostrv struct strv found = {0}, state = {0};
    bool dumped = read_strings(dump, &found);
    unlink(dump);
    autoclose int dir = dumped ? dir_ensure_trusted(FOLDER) : -1;
    if (dir < 0)
        return;
    for (size_t i = 0; i < found.count; i++) {
        const char *item = found.items[i];
        bool is_the_shells = text_starts(item, "SHLVL=") || text_starts(item, "_=") ||
                             text_starts(item, "PWD=") || text_starts(item, "__box_");
        if (i < 2 || (!is_the_shells && !strv_has(&spec->env, item)))
            strv_add(&state, item);
    }
    strv_each (pair, &spec->env) {
        autofree char *name = xstrndup(pair, strcspn(pair, "="));
        if (!strv_get(&found, name))
            strv_add(&state, name);
    }
    keep_overridden(spec, &found, &state);
    /* A job can hold the lock, and meanwhile this keeper enforces no limit. */
    int64_t deadline = io_clock_ms() + LOCK_WAIT_MS;
    while (flock(dir, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && io_clock_ms() < deadline)
        poll(NULL, 0, LOCK_POLL_MS);
    write_strings(dir, spec->session, &state);
}
