#include "session/guard/risk.h"

#include "base/path.h"
#include "session/guard/rules.h"

#include <string.h>

static bool has_argument(const struct strv *words, const cJSON *patterns)
{
    for (size_t i = 1; i < words->count; i++) {
        size_t len = strlen(words->items[i]);
        while (len > 1 && words->items[i][len - 1] == '/')
            len--;
        autofree char *word = xstrndup(words->items[i], len);
        if (script_is_listed(patterns, word))
            return true;
    }
    return false;
}

/* `feeder` is the program whose output it reads, or "". */
static bool matches(const cJSON *entry, const struct strv *words, const char *feeder)
{
    const cJSON *first = json_get(entry, "first"), *feeders = json_get(entry, "piped_from");
    const cJSON *groups = json_get(entry, "with"), *group;
    if (!script_is_listed(json_get(entry, "programs"), path_name(words->items[0])) ||
        (first && (words->count < 2 || !script_is_listed(first, words->items[1]))) ||
        (feeders && !script_is_listed(feeders, feeder)))
        return false;
    cJSON_ArrayForEach (group, groups)
        if (!has_argument(words, group))
            return false;
    return !has_argument(words, json_get(entry, "unless"));
}

static char *find_danger(const cJSON *lists, const struct strv *words, const char *feeder)
{
    const cJSON *entries = json_get(lists, "high"), *entry;
    cJSON_ArrayForEach (entry, entries)
        if (matches(entry, words, feeder))
            return xformat("this %s %s", path_name(words->items[0]), json_string(entry, "why", ""));
    return NULL;
}

static bool only_reads(const struct script *script, const struct strv *words)
{
    const cJSON *entries = json_get(script->lists, "low"), *entry;
    if (!guard_rules_is_systems(words->items[0]))
        return false;
    /* Its line is among the commands. */
    if (script_is_listed(json_get(script->lists, "shells"), path_name(words->items[0])))
        return words->count > 2 && !strchr("-+", words->items[2][0]) &&
               script_is_listed(json_get(script->lists, "shell_flags"), words->items[1]);
    /* A pattern may come to stand for a file that is named like an option. */
    cJSON_ArrayForEach (entry, entries)
        if (matches(entry, words, ""))
            return !script->has_patterns || !json_get(entry, "unless");
    return false;
}

enum risk risk_of(const struct guard_call *call, const struct script *script, char **why)
{
    const cJSON *lists = script->lists;
    autostrv struct strv as_command = {0};
    strv_add(&as_command, call->tool);
    json_strings(call->arguments, "paths", &as_command);
    char *danger = find_danger(lists, &as_command, "");
    bool reads = !script->does_more && !script->is_cut;
    for (size_t i = 0; i < script->count && !danger; i++) {
        const struct script_command *command = &script->commands[i];
        const char *feeder = i && command->is_piped ? path_name(command[-1].words.items[0]) : "";
        danger = find_danger(lists, &command->words, feeder);
        reads &= only_reads(script, &command->words);
    }
    if (danger) {
        *why = danger;
        return RISK_HIGH;
    }
    if (!script->count)
        reads &= script_is_listed(json_get(lists, "reading_tools"), call->tool);
    return reads ? RISK_LOW : RISK_MEDIUM;
}

const char *risk_name(enum risk risk)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[risk];
}
