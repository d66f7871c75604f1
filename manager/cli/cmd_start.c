/* box [PATH] and box -p: the agent. */
#include "cli/host_runs.h"
#include "cli/workspace.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/backend/backend.h"
#include "session/client/overview.h"
#include "session/client/start.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SILENT_INPUT_MS = 3000,
    EARLY_DEATH_MS = 400
};

static bool on_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* Agents hang on a pipe that stays open and silent, as some callers leave one. */
static enum input_mode prompt_input(const struct cli *cli)
{
    int waiting = 0;
    if (cli->flags[FLAG_STDIN])
        return INPUT_PIPED;
    if (isatty(STDIN_FILENO))
        return INPUT_NONE;
    if (io_wait(STDIN_FILENO, POLLIN, SILENT_INPUT_MS) == 0) {
        say("no input came in 3 s, so the prompt goes without; --stdin waits for it");
        return INPUT_NONE;
    }
    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0 ? INPUT_PIPED : INPUT_NONE;
}

static int prepare_agent(struct cli *cli, const struct running_box *box, bool piped,
                         struct job_spec *spec, struct policy *policy)
{
    autoagent struct agent agent = {0};
    struct agent_call call = {.program = box->program,
                              .prompt = cli->flags[FLAG_PROMPT],
                              .piped_input = piped,
                              .session_id = cli->flags[FLAG_SESSION_ID],
                              .args = &cli->rest,
                              .project = box->path,
                              .briefing = box->briefing,
                              .sealed = policy_is_on(&box->policy, OPT_SEALED),
                              .confined = backend_for_policy(&box->policy)->isolates_files};
    if (agent_load(&cli->op.places, box->agent, &agent, &cli->err) < 0 ||
        agent_command(&agent, &call, &spec->argv, &cli->err) < 0)
        return -1;
    return job_prepare(cli, box, false, spec, policy);
}

static int run_prompt(struct cli *cli, struct client *client, enum input_mode input)
{
    autospec struct job_spec spec = {0};
    autopolicy struct policy policy = {0};
    if (prepare_agent(cli, client->box, input == INPUT_PIPED, &spec, &policy) < 0)
        return FAILED;
    autojson cJSON *request = cJSON_CreateObject();
    json_set_bool(request, "prompt", true);
    client_send(client, MSG_JOB_START, request);
    return job_run(cli, client, &spec, &policy, input);
}

static int start_agent(struct cli *cli, struct client *client)
{
    autospec struct job_spec spec = {.settings = {.pty_streams = JOB_ALL_STREAMS}};
    autopolicy struct policy policy = {0};
    struct job_settings *settings = &spec.settings;
    bool attaches = !cli->flags[FLAG_DETACH];
    if (prepare_agent(cli, client->box, false, &spec, &policy) < 0)
        return -1;
    if (client->box->agent_is_stand_in)
        say("no agent is installed, so this box opens your shell (--agent shell)");
    if (!strv_get(&spec.env, "TERM") || (!attaches && strv_has(&spec.env, "TERM=dumb")))
        strv_set(&spec.env, "TERM", "xterm-256color");
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &settings->size) < 0 || !settings->size.ws_row ||
        !settings->size.ws_col)
        settings->size = (struct winsize){.ws_row = 24, .ws_col = 80};
    settings->has_modes = attaches && tcgetattr(STDIN_FILENO, &settings->modes) == 0;
    autojson cJSON *request = cJSON_CreateObject();
    json_set_bool(request, "attach", attaches);
    json_set(request, "flags", policy_to_json(&cli->op.policy));
    client_send(client, MSG_AGENT_START, request);
    return foreground_send_spec(client, &spec, NULL, 0, &cli->err);
}

/* Stays a moment, to tell of an agent that dies at once. */
static int report_detached(struct cli *cli, struct client *client, const struct record *record)
{
    struct job_ending ending;
    autobuf struct buf screen = {0};
    if (!client_receive(client, CLIENT_PATIENCE_MS, &cli->err))
        return FAILED;
    struct message *end = client_receive(client, EARLY_DEATH_MS, &cli->err);
    if (!end || !message_read(end, &ending, sizeof(ending))) {
        say("started %s; `box attach` shows it", record_name(record));
        return 0;
    }
    if (ending.box_stopped)
        return fail(&cli->err, "the box was stopped as it started");
    if (ending.code == 0) {
        say("started %s, and its agent has finished already; `box logs` shows its output",
            record_name(record));
        return 0;
    }
    autofree char *agent = xstrdup(client->box->agent);
    client_close(client);
    client_connect(&cli->op.places, record->id, client, &cli->err); /* waits while it stops */
    overview_screen(&cli->op.places, record->id, false, CLIENT_PATIENCE_MS, &screen, &cli->err);
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&screen), '\n');
    strv_each (line, &lines) {
        autofree char *safe = text_escape(line);
        fprintf(stderr, "%s\n", safe);
    }
    return fail(&cli->err, "%s exited at once, with status %d", agent, ending.code);
}

static int run_agent(struct cli *cli, struct client *client, const struct record *record)
{
    bool running = client->box->agent_running;
    if (running && (cli->rest.count || cli->flags[FLAG_SESSION_ID]))
        return fail(&cli->err, "the agent is already running, so it cannot take new arguments; "
                               "`box stop` it first, or leave them out");
    if (!running && start_agent(cli, client) < 0)
        return FAILED;
    if (!cli->flags[FLAG_DETACH])
        return attach_and_report(cli, client, record);
    if (!running)
        return report_detached(cli, client, record);
    say("%s is already running; `box attach` shows it", record_name(record));
    return 0;
}

static int check_flags(struct cli *cli)
{
    const char *prompt = cli->flags[FLAG_PROMPT], *session = cli->flags[FLAG_SESSION_ID];
    if (prompt && !prompt[strspn(prompt, " \t\r\n")])
        return misuse(cli, "the prompt is empty; say what to do, like: box -p 'review this'");
    if (prompt && cli->flags[FLAG_DETACH])
        return misuse(cli, "-p waits for its answer, so it cannot go with -d");
    if (!prompt && cli->flags[FLAG_STDIN])
        return misuse(cli, "--stdin goes with -p");
    if (!prompt && !cli->flags[FLAG_DRY_RUN] && cli->flags[FLAG_JSON])
        return misuse(cli, "--json goes with -p or --dry-run");
    if (session && (!*session || *session == '-'))
        return misuse(cli, "a session id starts with a letter or a digit");
    if (cli->flags[FLAG_BOX] && cli->words.count)
        return misuse(cli, "the box is named twice; keep -b or the path");
    return workspace_refuse_restore(cli);
}

const char *start_meant_command(const struct cli *cli, const char *word)
{
    const char *nearest = NULL;
    unsigned best = strlen(word) > 3 ? 3 : 2;
    if (strpbrk(word, "/~") || access(word, F_OK) == 0)
        return NULL;
    for (const struct command *command = cli->commands + 1; command->run; command++) {
        unsigned distance = text_distance(word, command->name);
        if (distance < best && !strchr(command->name, ' ')) {
            best = distance;
            nearest = command->name;
        }
    }
    return nearest;
}

static int no_such_folder(struct cli *cli, const char *word)
{
    const char *meant = start_meant_command(cli, word);
    if (meant)
        return fail_hint(&cli->err, "did you mean `box %s`?", meant);
    return fail_hint(&cli->err,
                     "`box --help` lists the commands, and `box -b NAME` opens a box by name");
}

/* --new deletes conversations, so it asks where there is someone to ask. */
static bool may_reset(struct cli *cli, const struct record *record)
{
    uint64_t bytes, sessions = 0;
    autoclient struct client client = CLIENT_NONE;
    if (cli->flags[FLAG_FORCE] ||
        client_connect(&cli->op.places, record->id, &client, &cli->err) == 0)
        return true;
    project_measure(&cli->op.places, record->id, record->path, INT64_MAX, &bytes, &sessions);
    return !sessions ||
           ask("Delete the history, agent settings and home of %s?", record_name(record));
}

static int snapshot_first(struct cli *cli, const struct record *record,
                          const struct running_box *box, bool is_idle)
{
    autopolicy struct policy policy = {0};
    if (workspace_policy(cli, record->path, record, &policy) < 0)
        return -1;
    if (policy_last(&policy, OPT_SNAPSHOT) && !policy_is_on(&policy, OPT_SNAPSHOT))
        return 0;
    return workspace_before_job(cli, record, box, is_idle);
}

static int open_box(struct cli *cli, const struct record *record)
{
    bool prompt = cli->flags[FLAG_PROMPT];
    enum input_mode input = prompt ? prompt_input(cli) : INPUT_NONE;
    struct start_request request = {{&cli->op.places, record->path, record, &cli->op.policy},
                                    cli->flags[FLAG_NEW],
                                    true,
                                    prompt};
    autoclient struct client client = CLIENT_NONE;
    autostrv struct strv notices = {0};
    host_runs_tell(cli, record, BEFORE_AGENT, 0);
    int started = start_box(&request, &client, &notices, &cli->err);
    if (started < 0)
        return FAILED;
    say_all(&notices);
    say_news(cli, record->id, 0);
    /* Only now, so that a start which fails does not move the point that `box undo` goes to. */
    bool starts_agent = prompt || !client.box->agent_running;
    if (starts_agent && snapshot_first(cli, record, client.box, started) < 0)
        return FAILED;
    if (!starts_agent && policy_is_on(&cli->op.policy, OPT_SNAPSHOT))
        say("the agent is already running, so no snapshot is taken; `box snapshot create` takes "
            "one");
    int status = prompt ? run_prompt(cli, &client, input) : run_agent(cli, &client, record);
    return host_runs_tell(cli, record, cli->flags[FLAG_DETACH] ? AFTER_JOB : AFTER_RUN, status);
}

int cmd_start(struct cli *cli)
{
    const char *word = cli->words.count ? cli->words.items[0] : ".";
    bool prompt = cli->flags[FLAG_PROMPT], named = cli->flags[FLAG_BOX];
    autorecord struct record record = {0};
    if (check_flags(cli) < 0)
        return MISUSED;
    autofree char *folder = named ? NULL : places_folder(&cli->op.places, word, &cli->err);
    if (!named && !folder)
        return cli->err.code == ENOENT && !strchr(word, '/') ? no_such_folder(cli, word) : FAILED;
    autofree char *project = named ? NULL : target_search(cli, folder);
    const char *refusal = named || project ? NULL : places_refusal(&cli->op.places, folder);
    if (cli->flags[FLAG_DRY_RUN] && !project && !named && !refusal) {
        policy_anchor(&cli->op.policy, cli->op.places.cwd, folder);
        record = (struct record){.id = "NEW", .path = xstrdup(folder)};
        return dry_run(cli, folder, &record);
    }
    bool attaches = !prompt && !cli->flags[FLAG_DETACH] && !cli->flags[FLAG_DRY_RUN];
    if (attaches && !on_terminal() && !(refusal && cli->words.count))
        return fail(&cli->err, "there is no terminal to attach; -d starts the box detached, and -p "
                               "runs one prompt");
    if (attaches && !named && !project && !cli->words.count)
        return menu_open(cli, true);
    if (target_open(cli, word, !cli->flags[FLAG_DRY_RUN] || refusal, &record) < 0)
        return FAILED;
    policy_anchor(&cli->op.policy, cli->op.places.cwd, record.path);
    if (cli->flags[FLAG_DRY_RUN])
        return dry_run(cli, record.path, &record);
    if (cli->flags[FLAG_NEW] && !may_reset(cli, &record))
        return fail(&cli->err, "nothing was deleted");
    return open_box(cli, &record);
}
