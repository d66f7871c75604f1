#include "programs/supervisor/box_log.h"

#include "session/log/events.h"

enum {
    SECRET_VALUES_MAX = 1024 /* past this, the oldest are forgotten */
};

void box_log_init(struct box_log *log, int directory)
{
    *log = (struct box_log){.directory = directory, .file = -1};
}

void box_log_add(struct box_log *log, const char *kind, const cJSON *details)
{
    autojson cJSON *event = NULL;
    if (details)
        event = cJSON_Duplicate(details, true);
    else
        event = cJSON_CreateObject();

    json_set_string(event, "event", kind);
    events_append(log->directory, &log->file, event);
}

void box_log_add_proxy_event(struct box_log *log, const cJSON *event)
{
    /* Only these hold text from the box. */
    static const char *const redacted_keys[] = {"host", "reason", "pattern"};

    /* The original keeps its host, which the user needs in order to answer a question. */
    autojson cJSON *copy = cJSON_Duplicate(event, true);
    for (size_t i = 0; i < COUNT(redacted_keys); i++)
        redact_json(log->redactor, json_get(copy, redacted_keys[i]));

    events_append(log->directory, &log->file, copy);
}

/* Returns whether `all` has gained anything. */
static bool merge_rules(struct redact_rules *all, const struct redact_rules *more)
{
    bool gains_kind = false;
    if (more->secrets && !all->secrets) {
        all->secrets = true;
        gains_kind = true;
    }
    if (more->pii && !all->pii) {
        all->pii = true;
        gains_kind = true;
    }

    size_t old_count = all->values.count;
    for (size_t i = 0; i < more->values.count && i < SECRET_VALUES_MAX; i++)
        strv_add_unique(&all->values, more->values.items[i]);

    return gains_kind || all->values.count > old_count;
}

void box_log_add_redaction(struct box_log *log, const struct redact_rules *rules)
{
    if (!merge_rules(&log->rules, rules))
        return;

    while (log->rules.values.count > SECRET_VALUES_MAX)
        strv_remove(&log->rules.values, 0);

    redactor_free(&log->redactor);
    log->redactor = redactor_new(&log->rules);
}
