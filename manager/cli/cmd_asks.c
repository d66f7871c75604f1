/* box asks, approve and reject. A question's id is enough to find it, in whichever box. */
#include "cli/net.h"

#include "base/text.h"
#include "session/client/overview.h"
#include "session/log/events.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SLOW_BOX_MS = 5000,
    SUBJECT_SHOWN_MAX = 300,
    NOTE_MAX = 1024
};

/* The overview gives a box half a second, which on a busy machine is no reason to lose an answer.
 */
static void add_slow_box(struct cli *cli, const struct box_summary *box, cJSON *all)
{
    struct run_holder holder;
    struct error err;
    autoclient struct client client = {.socket = client_reach(&cli->op.places, box->id, &holder)};
    struct message *answer =
        client.socket < 0 ? NULL : client_ask(&client, MSG_STATUS, NULL, SLOW_BOX_MS, &err);
    autojson cJSON *status = answer ? json_parse(answer->data, answer->len, &err) : NULL;
    if (!status && client.socket >= 0)
        say("%s does not answer, so its questions are missing", box->name);
    asks_add_of_box(all, json_get(status, "asks"), box->name, box->id, box->path);
}

/* With an id, it waits for no slow box once it has that question. */
static cJSON *collect(struct cli *cli, const char *id)
{
    autooverview struct overview boxes = {0};
    autorecord struct record only = {0};
    if (overview_load(&cli->op.places, &boxes, &cli->err) < 0 ||
        (cli->flags[FLAG_BOX] && target_find(cli, false, &only) < 0))
        return NULL;
    cJSON *all = TAKE(boxes.asks);
    if (id && !asks_find(all, id))
        asks_add_loose(all, &cli->op.places, SLOW_BOX_MS);
    for (const struct box_summary *box = boxes.boxes; box < boxes.boxes + boxes.count; box++)
        if (box->state == BOX_SILENT && (!*only.id || text_is(only.id, box->id)) &&
            (!id || !asks_find(all, id)))
            add_slow_box(cli, box, all);
    for (cJSON *ask = all->child, *next; ask; ask = next) {
        next = ask->next;
        if ((*only.id && !text_is(json_string(ask, "box_id", ""), only.id)) ||
            (id && !text_is(json_string(ask, "id", ""), id)))
            cJSON_Delete(cJSON_DetachItemViaPointer(all, ask));
    }
    if (!id || all->child)
        return all;
    cJSON_Delete(all);
    error_set(&cli->err,
              "no question has the id '%s'; it may have run out of time, and `box asks` lists "
              "those that wait",
              id);
    return NULL;
}

static char *brief_subject(const cJSON *ask)
{
    autofree char *subject = asks_subject(ask);
    size_t len = strnlen(subject, SUBJECT_SHOWN_MAX);
    while ((subject[len] & 0xc0) == 0x80)
        len--;
    if (!subject[len])
        return TAKE(subject);
    return xformat("%.*s... (`box asks %s` shows all)", (int)len, subject,
                   json_string(ask, "id", ""));
}

int cmd_asks(struct cli *cli)
{
    const char *id = strv_argv(&cli->words)[0];
    autojson cJSON *all = collect(cli, id);
    autostrv struct strv cells = {0};
    const cJSON *ask;
    if (!all)
        return FAILED;
    if (cli->flags[FLAG_JSON]) {
        print_json(all);
        return 0;
    }
    strv_split(&cells, "ID BOX EXPIRES FROM RISK WANTS", ' ');
    size_t columns = cells.count;
    bool has_hosts = false;
    cJSON_ArrayForEach (ask, all) {
        int64_t left = json_int(ask, "expires", 0) - time(NULL);
        strv_add(&cells, json_string(ask, "id", ""));
        strv_add(&cells, json_string(ask, "box", ""));
        strv_add(&cells, text_duration(left > 0 ? (uint64_t)left : 0).text);
        strv_add(&cells, json_string(ask, "actor", "network"));
        strv_add(&cells, json_string(ask, "risk", "-"));
        strv_add_owned(&cells, id ? asks_subject(ask) : brief_subject(ask));
        has_hosts |= !asks_is_call(ask);
    }
    if (!all->child) {
        say("no box is waiting for an answer");
        return 0;
    }
    print_table(&cells, columns);
    say("answer with `box approve ID` or `box reject ID`%s",
        has_hosts ? "; for a host, add --run or --always to have it last" : "");
    return 0;
}

static int reach_asker(struct cli *cli, const cJSON *ask, struct client *box, struct client *asker)
{
    const char *path = json_string(ask, "socket", NULL);
    if (!path)
        return client_connect(&cli->op.places, json_string(ask, "box_id", ""), box, &cli->err) < 0
                   ? -1
                   : network_connect(box, asker, &cli->err);
    if (cli->flags[FLAG_ALWAYS] && !asks_is_call(ask))
        return fail(&cli->err,
                    "a throw-away box saves nothing; use --run, and --allow-net next time");
    asker->socket = client_dial(path);
    return 0;
}

static int answer(struct cli *cli, bool allow)
{
    const char *scope = cli->flags[FLAG_ALWAYS] ? "always"
                        : cli->flags[FLAG_RUN]  ? "for this run"
                                                : "once";
    const char *note = cli->flags[FLAG_NOTE];
    if (!!cli->flags[FLAG_ALWAYS] + !!cli->flags[FLAG_RUN] + !!cli->flags[FLAG_ONCE] > 1)
        return misuse(cli, "give just one of --once, --run and --always");
    if (note && strlen(note) > NOTE_MAX)
        return misuse(cli, "a note has at most %d bytes; shorten it", NOTE_MAX);
    autojson cJSON *found = collect(cli, cli->words.items[0]), *request = cJSON_CreateObject();
    autoclient struct client box = CLIENT_NONE, asker = CLIENT_NONE;
    if (!found || reach_asker(cli, found->child, &box, &asker) < 0)
        return FAILED;
    const cJSON *ask = found->child;
    json_set_string(request, "id", cli->words.items[0]);
    json_set_bool(request, "allow", allow);
    json_set_string(request, "scope", scope);
    json_set_string(request, "approver", cli->op.places.user);
    json_set_string(request, "note", note);
    autojson cJSON *done =
        asker.socket < 0 ? NULL : network_ask(&asker, "answer", request, -1, &cli->err);
    if (!done && (asker.socket < 0 || (asks_is_call(ask) && cli->err.code == ECONNRESET)))
        return fail(&cli->err, "the question %s no longer waits", cli->words.items[0]);
    if (!done)
        return FAILED;
    if (cli->flags[FLAG_ALWAYS] && net_save_rule(cli, json_string(ask, "box_id", ""),
                                                 events_place(done).text, allow, false) < 0)
        return fail_in(&cli->err, "the answer holds for this run, but is not saved");
    say("%s %s for %s, %s", allow ? "approved" : "rejected",
        json_string(ask, "tool", events_place(done).text), json_string(ask, "box", ""), scope);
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
