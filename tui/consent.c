#include "tui/consent.h"

#include "base/io.h"
#include "base/text.h"
#include "session/client/asks.h"
#include "session/log/events.h"
#include "tui/actions.h"
#include "tui/launch.h"

#include <stdio.h>
#include <stdlib.h>

/* The first is selected at the start, so Enter alone changes nothing. */
static const struct consent_choice answers[] = {
    {"Decide later", NULL, NULL},
    {"Approve once", "approve", "--once"},
    {"Approve for this run", "approve", "--run"},
    {"Approve always", "approve", "--always"},
    {"Reject once", "reject", "--once"},
    {"Reject for this run", "reject", "--run"},
    {"Reject always", "reject", "--always"},
};

static const struct consent_choice run_answers[] = {
    {"Decide later", NULL, NULL},
    {"Approve once", "approve", "--once"},
    {"Approve for this run", "approve", "--run"},
    {"Reject once", "reject", "--once"},
    {"Reject for this run", "reject", "--run"},
};

static const struct consent_choice call_answers[] = {
    {"Decide later", NULL, NULL},
    {"Approve", "approve", "--once"},
    {"Reject", "reject", "--once"},
};

static const struct consent_choice allowances[] = {
    {"Leave it refused", NULL, NULL},
    {"Allow for this run", "allow", "--run"},
    {"Allow always", "allow", NULL},
};

const cJSON *consent_next_question(const struct listing *listing)
{
    const struct box_summary *selected = listing_selected(listing).box;
    const cJSON *all = listing->overview.asks, *question;
    cJSON_ArrayForEach (question, all)
        if (selected && text_is(json_string(question, "box_id", NULL), selected->id))
            return question;
    return cJSON_GetArrayItem(all, 0);
}

static void open_about(struct menu *menu, const char *id, const char *name, const char *path)
{
    struct consent *consent = &menu->consent;
    free(consent->box_name);
    free(consent->box_path);
    cJSON_Delete(consent->subjects);
    *consent = (struct consent){
        .box_name = xstrdup(name), .box_path = xstrdup(path), .subjects = cJSON_CreateArray()};
    snprintf(consent->box_id, sizeof(consent->box_id), "%s", id);
    /* Without a target it stays when its box goes, so that Enter does not land in the list. */
    action_open_dialog(menu, DIALOG_CONSENT, NULL);
}

static void offer(struct menu *menu, const cJSON *subject, const struct consent_choice *choices,
                  size_t count)
{
    menu->consent.subject = subject;
    menu->consent.choices = choices;
    menu->consent.count = count;
    menu->consent.shown = 0;
    menu->dialog_line = 0;
}

void consent_open_question(struct menu *menu)
{
    const cJSON *question = consent_next_question(&menu->listing);
    if (!question) {
        action_notify(menu, xstrdup("No box is waiting for an answer"));
        return;
    }
    open_about(menu, json_string(question, "box_id", ""), json_string(question, "box", ""),
               json_string(question, "path", "box run"));
    cJSON_AddItemToArray(menu->consent.subjects, cJSON_Duplicate(question, true));
    question = menu->consent.subjects->child;
    if (asks_is_call(question))
        offer(menu, question, call_answers, COUNT(call_answers));
    else if (json_get(question, "socket"))
        offer(menu, question, run_answers, COUNT(run_answers));
    else
        offer(menu, question, answers, COUNT(answers));
}

void consent_open_refusals(struct menu *menu)
{
    const struct box_summary *box = listing_selected(&menu->listing).box;
    int count = box ? cJSON_GetArraySize(box->refusals) : 0;
    if (count == 0) {
        action_notify(menu, xstrdup("No refused connection to show"));
        return;
    }
    open_about(menu, box->id, box->name, box->path);
    for (int i = count; i-- > 0;)
        cJSON_AddItemToArray(menu->consent.subjects,
                             cJSON_Duplicate(cJSON_GetArrayItem(box->refusals, i), true));
    offer(menu, NULL, NULL, (size_t)count);
}

bool consent_is_question(const struct consent *consent)
{
    return consent->choices && consent->choices != allowances;
}

bool consent_is_stale(const struct menu *menu)
{
    const struct consent *consent = &menu->consent;
    const struct box_summary *box = listing_find(&menu->listing, consent->box_id);
    if (!consent_is_question(consent) || (box && box->state == BOX_SILENT))
        return false;
    return !asks_find(menu->listing.overview.asks, json_string(consent->subject, "id", ""));
}

int consent_pause_left(const struct consent *consent)
{
    int64_t seen = consent->shown ? io_clock_ms() - consent->shown : 0;
    return seen < CONSENT_PAUSE_MS ? (int)(CONSENT_PAUSE_MS - seen) : 0;
}

static void carry_out(struct menu *menu, const struct consent_choice *choice)
{
    const struct consent *consent = &menu->consent;
    struct endpoint_text place = events_place(consent->subject);
    if (consent_is_question(consent))
        launch_and_tell(menu, ARGUMENTS(choice->command, json_string(consent->subject, "id", ""),
                                        choice->flag));
    else
        launch_and_tell(
            menu, ARGUMENTS(choice->command, "-b", consent->box_id, place.text, choice->flag));
    action_reload(menu);
}

void consent_pick(struct menu *menu)
{
    const struct consent *consent = &menu->consent;
    size_t line = menu->dialog_line;
    if (!consent->subject)
        offer(menu, cJSON_GetArrayItem(consent->subjects, (int)line), allowances,
              COUNT(allowances));
    else if (!consent->choices[line].command || consent_is_stale(menu))
        menu->dialog = DIALOG_NONE;
    else if (consent_pause_left(consent) == 0) {
        menu->dialog = DIALOG_NONE;
        carry_out(menu, &consent->choices[line]);
    }
}
