#include "session/guard/record.h"

#include "base/text.h"
#include "registry/project.h"
#include "session/log/events.h"
#include "session/redact/known.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    ITEM_COST = 4,
    KEY_MAX = 64
};

/* Values that may be secret stay out, whatever `redact` says. */
static void add_options(const struct policy *flags, cJSON *arguments)
{
    autostrv struct strv options = {0};
    for (const struct rule *rule = flags->rules; rule < flags->rules + flags->count; rule++) {
        const struct option_def *option = &option_table[rule->option];
        if (rule->option == OPT_SECRETS)
            strv_add_unique(&options, "--secret");
        else if (rule->option == OPT_ENV)
            strv_add_owned(&options,
                           xformat("--env %.*s", (int)strcspn(rule->value, "="), rule->value));
        else if (!text_is(option->topic, "Guards") && !(option->traits & LIMITS) &&
                 rule->option != OPT_ASK_TIMEOUT)
            strv_add_owned(&options, policy_flag(rule));
    }
    if (options.count)
        json_set_strings(arguments, "options", &options);
}

static cJSON *describe_arguments(const struct guard_call *call)
{
    cJSON *arguments = cJSON_CreateObject();
    const cJSON *item;
    bool has_script = false;
    if (!call->has_users_flags)
        add_options(call->box.flags, arguments);
    cJSON_ArrayForEach (item, call->arguments) {
        has_script |= call->script && text_is(item->valuestring, call->script);
        if (strlen(item->string) <= KEY_MAX)
            json_set(arguments, item->string, cJSON_Duplicate(item, true));
    }
    if (call->command)
        json_set_strings(arguments, "command", call->command);
    else if (call->script && !has_script)
        json_set_string(arguments, "command", call->script);
    return arguments;
}

/* Returns whether anything is left out. */
static bool cut(cJSON *json, size_t *room)
{
    bool is_cut = false;
    *room -= MIN(*room, ITEM_COST + (json->string ? strlen(json->string) : 0));
    if (cJSON_IsString(json)) {
        size_t len = strnlen(json->valuestring, *room);
        is_cut = json->valuestring[len];
        *room -= len;
        while (len && (json->valuestring[len] & 0xc0) == 0x80)
            len--;
        json->valuestring[len] = 0;
    }
    for (cJSON *item = json->child, *next; item; item = next) {
        next = item->next;
        is_cut |= !*room;
        if (*room)
            is_cut |= cut(item, room);
        else
            cJSON_Delete(cJSON_DetachItemViaPointer(json, item));
    }
    return is_cut;
}

/* Each argument has a share, so that a file's contents do not crowd out its path. */
static void cut_arguments(cJSON *event, size_t room)
{
    cJSON *arguments = json_get(event, "arguments");
    size_t left = (size_t)cJSON_GetArraySize(arguments);
    for (cJSON *item = arguments->child; item; item = item->next, left--) {
        size_t given = room - MIN(room / 2, (left - 1) * (room / 8)), share = given;
        if (cut(item, &share))
            json_set_bool(event, "truncated", true);
        room -= given - share;
    }
}

cJSON *call_record_copy(const struct call_record *record, size_t room)
{
    cJSON *copy = cJSON_Duplicate(record->request, true);
    if (!copy)
        mem_exhausted();
    cut_arguments(copy, room);
    return copy;
}

static void count_contents(cJSON *arguments, const cJSON *keys)
{
    const cJSON *key;
    cJSON_ArrayForEach (key, keys) {
        const char *text = json_string(arguments, key->valuestring, NULL);
        autofree char *name = xformat("%s_bytes", key->valuestring);
        if (!text)
            continue;
        json_set_int(arguments, name, (int64_t)strlen(text));
        json_set(arguments, key->valuestring, NULL);
    }
}

static int log_event(struct call_record *record, const char *kind, const char *decision,
                     const char *approver, const char *note, struct error *err)
{
    autojson cJSON *event = call_record_copy(
        record, record->is_guarded ? RECORD_LOGGED_MAX : RECORD_LOGGED_UNGUARDED_MAX);
    autofree char *shown = note ? redact_text(record->redactor, note) : NULL;
    json_set_string(event, "event", kind);
    if (decision)
        json_set_string(event, "decision", decision);
    json_set_string(event, "approver", approver);
    json_set_string(event, "note", shown);
    if ((record->folder >= 0 && events_append(record->folder, &record->file, event) == 0) ||
        !record->is_guarded)
        return 0;
    error_set_errno(err, "cannot write the call to the log of events");
    return fail_hint(err, "no guarded call runs unlogged, so make room in box's data folder");
}

int call_record_begin(struct call_record *record, const struct guard_call *call,
                      const struct guard_rules *rules, const cJSON *lists, enum risk risk,
                      struct error *err)
{
    const struct layers_input *box = &call->box;
    autorecord struct record of_project = {0};
    uint32_t random;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        return fail_errno(err, "cannot make an id for the call");
    const char *box_id = box->record ? box->record->id : NULL;
    if (!box_id && box->project && project_recall(box->places, box->project, &of_project))
        box_id = of_project.id;
    record->places = box->places;
    record->is_guarded = guard_rules_are_on(rules);
    record->redactor = redactor_for_policy(&rules->all, NULL);

    cJSON *request = record->request = cJSON_CreateObject(), *arguments = describe_arguments(call);
    autofree char *id = xformat("%08" PRIx32, random);
    if (!record->is_guarded)
        count_contents(arguments, json_get(lists, "content_keys"));
    redact_json(record->redactor, arguments);
    json_set_string(request, "id", id);
    json_set_string(request, "actor", call->actor ? call->actor : "cli");
    json_set_string(request, "tool", call->tool);
    json_set(request, "arguments", arguments);
    json_set_string(request, "risk", risk_name(risk));
    json_set_string(request, "tenant", box->places->tenant);
    json_set_string(request, "path", box->project);
    json_set_string(request, "box_id", box_id);
    record->folder = events_folder(box->places, box_id, true);
    return log_event(record, "call_request", NULL, NULL, NULL, err);
}

int call_record_decide(struct call_record *record, const char *decision, const char *approver,
                       const char *note, struct error *err)
{
    return log_event(record, "call_decision", decision, approver, note, err);
}

void call_record_free(struct call_record *record)
{
    const char *id = json_string(record->request, "box_id", NULL);
    autofree char *file = id ? registry_path(record->places, id, "record.json") : NULL;
    struct error unused;
    /* The log must not bring back the folder of a box that has been deleted meanwhile. */
    if (file && access(file, F_OK) < 0 && errno == ENOENT)
        registry_remove(record->places, id, &unused);
    json_free(&record->request);
    redactor_free(&record->redactor);
    fd_close(&record->folder);
    fd_close(&record->file);
}
