/* What the objects of a manifest share: known keys, and whole numbers. */
#include "project/manifest/manifest.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    NUMBER_MAX = 1000000000
};

/* What other tools call a key. */
static const struct {
    const char *foreign, *ours;
} synonyms[] = {
    {"files", "entries"},      {"environment", "env"}, {"grants", "allow_read"},
    {"volumes", "allow_read"}, {"username", "user"},   {"content", "text"},
    {"contents", "text"},      {"dir", "folder"},      {"directory", "folder"},
    {"src", "local"},          {"source", "local"},    {"file", "local"},
    {"repo", "git"},           {"repository", "git"},  {"url", "git"},
    {"branch", "ref"},         {"tag", "ref"},         {"commit", "ref"},
    {"tar", "archive"},        {"zip", "archive"},     {"strip_components", "strip"},
    {"permissions", "mode"},   {"dest", "path"},       {"name", "path"},
    {"timeout", "seconds"},
};

static unsigned distance(const char *key, const char *known)
{
    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (text_is(synonyms[i].ours, known) && strcasecmp(synonyms[i].foreign, key) == 0)
            return 0;
    return text_distance(key, known);
}

int keys_check(const char *key, const char *const *known, struct error *err)
{
    autostrv struct strv all = {0};
    const char *nearest = NULL;
    unsigned best = strlen(key) > 4 ? 3 : 2;
    for (const char *const *each = known; *each; each++)
        if (text_is(key, *each))
            return 0;
    for (; *known; known++) {
        unsigned found = strlen(key) > 64 ? best : distance(key, *known);
        strv_add(&all, *known);
        if (found < best) {
            best = found;
            nearest = *known;
        }
    }
    if (nearest)
        return fail(err, "unknown key \"%s\"; did you mean \"%s\"?", key, nearest);
    autofree char *list = strv_join(&all, ", ");
    return fail(err, "unknown key \"%.80s\"; the keys here are %s", key, list);
}

int keys_number(const cJSON *member, uint64_t least, uint64_t *number, struct error *err)
{
    double value = cJSON_IsNumber(member) ? member->valuedouble : -1;
    if (!(value >= (double)least && value <= NUMBER_MAX) || value != (double)(uint64_t)value)
        return fail(err, "\"%s\" takes a whole number from %" PRIu64 " to %d, without quotes",
                    member->string, least, NUMBER_MAX);
    *number = (uint64_t)value;
    return 0;
}
