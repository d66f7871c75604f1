/* box asks, approve and reject. A question's id is enough to find it, in whichever box. */
#include "cli/net.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "session/events.h"
#include "session/overview.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    SOCKETS_MAX = 1 << 16,
    SLOW_BOX_MS = 5000
};

static void add_all(cJSON *all, const cJSON *asks, const char *name, const char *key,
                    const char *where)
{
    static const char *const kept[] = {"id", "host", "port", "asked", "expires"};
    const cJSON *ask;
    cJSON_ArrayForEach (ask, asks) {
        cJSON *entry = cJSON_CreateObject();
        for (size_t i = 0; i < COUNT(kept); i++)
            json_set(entry, kept[i], cJSON_Duplicate(json_get(ask, kept[i]), false));
        json_set_string(entry, "box", name);
        json_set_string(entry, key, where);
        cJSON_AddItemToArray(all, entry);
    }
}

static void add_throw_away_boxes(const char *folder, cJSON *all)
{
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    struct stat info;
    struct error unused;
    if (dir >= 0 && fstat(dir, &info) == 0 && info.st_uid == getuid())
        dir_list(dir, SOCKETS_MAX, &names);
    strv_each (name, &names) {
        if (!text_starts(name, RUN_SOCKET_PREFIX))
            continue;
        autofree char *path = path_join(folder, name), *shown = xstrndup(name, strcspn(name, "."));
        autoclient struct client proxy = {.socket = client_dial(path)};
        if (proxy.socket < 0 && errno == ECONNREFUSED)
            unlinkat(dir, name, 0);
        autojson cJSON *state =
            proxy.socket < 0 ? NULL : network_ask(&proxy, "list", NULL, -1, &unused);
        add_all(all, json_get(state, "asks"), shown, "socket", path);
    }
}

static const cJSON *find_question(const cJSON *all, const char *id)
{
    const cJSON *ask = all->child;
    while (ask && !text_is(json_string(ask, "id", ""), id))
        ask = ask->next;
    return ask;
}

/* The overview gives a box half a second, which on a busy machine is no reason to lose an answer.
 */
static void add_slow_box(struct cli *cli, const struct box_summary *box, cJSON *all)
{
    struct run_holder holder;
    struct error err;
    autoclient struct client client = {.socket = client_reach(&cli->places, box->id, &holder)};
    struct message *answer =
        client.socket < 0 ? NULL : client_ask(&client, MSG_STATUS, NULL, SLOW_BOX_MS, &err);
    autojson cJSON *status = answer ? json_parse(answer->data, answer->len, &err) : NULL;
    if (!status && client.socket >= 0)
        say("%s does not answer, so its questions are missing", box->name);
    add_all(all, json_get(status, "asks"), box->name, "box_id", box->id);
}

/* With an id, it waits for no slow box once it has that question. */
static cJSON *collect(struct cli *cli, const char *id)
{
    autooverview struct overview boxes = {0};
    autorecord struct record only = {0};
    autostrv struct strv folders = {0};
    if (overview_load(&cli->places, &boxes, &cli->err) < 0 ||
        (cli->flags[FLAG_BOX] && target_find(cli, false, &only) < 0))
        return NULL;
    cJSON *all = cJSON_CreateArray();
    for (const struct box_summary *box = boxes.boxes; box < boxes.boxes + boxes.count; box++)
        if (!*only.id || text_is(only.id, box->id))
            add_all(all, box->asks, box->name, "box_id", box->id);
    for (size_t i = 0; i < COUNT(cli->places.runtimes) && !*only.id; i++)
        strv_add_unique(&folders, cli->places.runtimes[i]);
    strv_each (folder, &folders)
        if (!id || !find_question(all, id))
            add_throw_away_boxes(folder, all);
    for (const struct box_summary *box = boxes.boxes; box < boxes.boxes + boxes.count; box++)
        if (box->state == BOX_SILENT && (!*only.id || text_is(only.id, box->id)) &&
            (!id || !find_question(all, id)))
            add_slow_box(cli, box, all);
    return all;
}

int cmd_asks(struct cli *cli)
{
    autojson cJSON *all = collect(cli, NULL);
    autostrv struct strv cells = {0};
    const cJSON *ask;
    if (!all)
        return FAILED;
    strv_split(&cells, "ID BOX HOST EXPIRES", ' ');
    cJSON_ArrayForEach (ask, all) {
        int64_t left = json_int(ask, "expires", 0) - time(NULL);
        strv_add(&cells, json_string(ask, "id", ""));
        strv_add(&cells, json_string(ask, "box", ""));
        strv_add(&cells, events_place(ask).text);
        strv_add(&cells, text_duration(left > 0 ? (uint64_t)left : 0).text);
    }
    if (cli->flags[FLAG_JSON])
        print_json(all);
    else if (all->child)
        print_table(&cells, 4);
    if (!cli->flags[FLAG_JSON])
        say(all->child ? "answer with `box approve ID` or `box reject ID`; add --run or --always "
                         "to have it last"
                       : "no box is waiting for an answer");
    return 0;
}

static int answer(struct cli *cli, bool allow)
{
    const char *scope = cli->flags[FLAG_ALWAYS] ? "always"
                        : cli->flags[FLAG_RUN]  ? "for this run"
                                                : "once";
    if (!!cli->flags[FLAG_ALWAYS] + !!cli->flags[FLAG_RUN] + !!cli->flags[FLAG_ONCE] > 1)
        return misuse(cli, "give just one of --once, --run and --always");
    autojson cJSON *all = collect(cli, cli->words.items[0]), *request = cJSON_CreateObject();
    autoclient struct client box = CLIENT_NONE, proxy = CLIENT_NONE;
    if (!all)
        return FAILED;
    const cJSON *ask = find_question(all, cli->words.items[0]);
    if (!ask)
        return fail(
            &cli->err,
            "no question has the id '%s'; it may have run out of time, and `box asks` lists those "
            "that wait",
            cli->words.items[0]);
    const char *id = json_string(ask, "box_id", NULL);
    if (!id && cli->flags[FLAG_ALWAYS])
        return fail(&cli->err,
                    "a throw-away box saves nothing; use --run, and --allow-net next time");
    if (!id)
        proxy.socket = client_dial(json_string(ask, "socket", ""));
    else if (client_connect(&cli->places, id, &box, &cli->err) < 0 ||
             network_connect(&box, &proxy, &cli->err) < 0)
        return FAILED;
    json_set_string(request, "id", cli->words.items[0]);
    json_set_bool(request, "allow", allow);
    json_set_string(request, "scope", scope);
    autojson cJSON *done = network_ask(&proxy, "answer", request, -1, &cli->err);
    if (!done)
        return FAILED;
    if (cli->flags[FLAG_ALWAYS] &&
        net_save_rule(cli, id, events_place(done).text, allow, false) < 0)
        return fail_in(&cli->err, "the answer holds for this run, but is not saved");
    say("%s %s for %s, %s", allow ? "approved" : "rejected", events_place(done).text,
        json_string(ask, "box", ""), scope);
    return 0;
}

int cmd_approve(struct cli *cli)
{
    return answer(cli, true);
}

int cmd_reject(struct cli *cli)
{
    return answer(cli, false);
}
