#include "sandbox/agent/agent_format.h"

#include "base/text.h"
#include "sandbox/policy/net_options.h"

#include <string.h>

enum {
    AGENT_VERSION = 1,
    FILE_NAME_MAX = 128
};

enum shape {
    SHAPE_ONE,
    SHAPE_LIST,
    SHAPE_FILES /* an object with a file's name for each key */
};

/* A value is an object with `keys`, or passes `check`. */
struct key {
    const char *name;
    enum shape shape;
    int (*check)(const cJSON *value, struct error *err);
    const struct key *keys;
};

static int is_text(const cJSON *value, struct error *err)
{
    return cJSON_IsString(value) ? 0 : fail(err, "expected a string in quotes");
}

static int is_switch(const cJSON *value, struct error *err)
{
    return cJSON_IsBool(value) ? 0 : fail(err, "expected true or false, without quotes");
}

static int is_object(const cJSON *value, struct error *err)
{
    return cJSON_IsObject(value) ? 0 : fail(err, "expected an object in { }");
}

static int is_version(const cJSON *value, struct error *err)
{
    if (cJSON_IsNumber(value) && value->valuedouble > AGENT_VERSION)
        return fail(err, "this is format %g, for a newer box; upgrade box", value->valuedouble);
    return cJSON_IsNumber(value) && value->valueint == AGENT_VERSION
               ? 0
               : fail(err, "expected %d", AGENT_VERSION);
}

static int check_file_name(const char *name, struct error *err)
{
    if (!*name || strchr(name, '/') || text_is(name, ".") || text_is(name, "..") ||
        strchr(name, '=') || strlen(name) > FILE_NAME_MAX)
        return fail(err, "'%s' is not a plain file name; write one like settings.json", name);
    return 0;
}

static int is_file_name(const cJSON *value, struct error *err)
{
    return is_text(value, err) < 0 ? -1 : check_file_name(value->valuestring, err);
}

/* Makes a file in / unlike the folders that a box has there. */
static int is_document(const cJSON *value, struct error *err)
{
    if (is_file_name(value, err) < 0)
        return -1;
    return strchr(value->valuestring, '.') ? 0 : fail(err, "expected a name like AGENTS.md");
}

static bool stays_below(const char *path)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, path, '/');
    return parts.count && *path != '/' && !strv_has(&parts, "..") && !strv_has(&parts, ".");
}

static int is_pattern(const cJSON *value, struct error *err)
{
    if (is_text(value, err) < 0)
        return -1;
    return stays_below(value->valuestring)
               ? 0
               : fail(err, "expected a path below /box/sessions, like */{id}.jsonl");
}

static int is_box_folder(const cJSON *value, struct error *err)
{
    if (is_text(value, err) < 0)
        return -1;
    const char *path = value->valuestring;
    autostrv struct strv parts = {0};
    strv_split(&parts, path, '/');
    if (!text_starts(path, "~/") || !stays_below(path + 2) || text_is(parts.items[1], "profile") ||
        text_is(parts.items[1], "sessions"))
        return fail(err, "'%s' is not a free folder in the box's home; write one like ~/.agent",
                    path);
    return 0;
}

static int is_host_path(const cJSON *value, struct error *err)
{
    static const char *const starts[] = {"/",      "~/",      "$",      "{config}",
                                         "{data}", "{state}", "{cache}"};
    if (is_text(value, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_starts(value->valuestring, starts[i]))
            return 0;
    return fail(err, "'%s' does not start with /, ~/, a $VARIABLE or {config}", value->valuestring);
}

static int is_program(const cJSON *value, struct error *err)
{
    if (is_text(value, err) < 0)
        return -1;
    const char *path = value->valuestring;
    if (!*path || (strchr(path, '/') && *path != '/' && !text_starts(path, "~/")))
        return fail(err, "'%s' is neither a name on your PATH nor a path from / or ~/", path);
    return 0;
}

static int is_environment(const cJSON *value, struct error *err)
{
    if (is_object(value, err) < 0)
        return -1;
    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        if (!*item->string || strchr(item->string, '='))
            return fail(err, "'%s' is not a variable's name", item->string);
        if (!cJSON_IsNull(item) && is_text(item, err) < 0)
            return fail_in(err, "\"%s\"", item->string);
    }
    return 0;
}

static int is_policy(const cJSON *value, struct error *err)
{
    autopolicy struct policy policy = {0};
    if (is_object(value, err) < 0)
        return -1;
    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        if (text_is(item->string, "agent") || text_is(item->string, "profile"))
            return fail(err, "\"%s\" has no effect here; put it in config.json", item->string);
        if (cJSON_IsNull(item) ? option_by_key(item->string, err) < 0
                               : policy_add_item(&policy, item, "", err) < 0)
            return -1;
    }
    return 0;
}

static int is_key_host(const cJSON *value, struct error *err)
{
    autofree char *host =
        is_text(value, err) < 0 ? NULL : net_normalize_host(value->valuestring, err);
    if (host && host[0] == '*' && host[1] != '.')
        return fail(err, "a key for every host is no secret; name its hosts");
    return host ? 0 : -1;
}

static int is_variable(const cJSON *value, struct error *err)
{
    return is_text(value, err) < 0 ? -1 : option_check_name(value->valuestring, err);
}

static int is_variable_pattern(const cJSON *value, struct error *err)
{
    autopolicy struct policy policy = {0};
    return is_text(value, err) < 0
               ? -1
               : policy_add(&policy, OPT_ALLOW_ENV, value->valuestring, "", err);
}

static const struct key provider_keys[] = {
    {"hosts", SHAPE_LIST, is_key_host, NULL},
    {"keys", SHAPE_LIST, is_variable, NULL},
    {"base_url", SHAPE_LIST, is_variable, NULL},
    {0},
};

static const struct key sealed_file_keys[] = {
    {"provider", SHAPE_ONE, is_text, NULL},   {"keys", SHAPE_LIST, is_text, NULL},
    {"key_names", SHAPE_LIST, is_text, NULL}, {"headers", SHAPE_LIST, is_text, NULL},
    {"urls", SHAPE_LIST, is_text, NULL},      {"variables", SHAPE_LIST, is_text, NULL},
    {"drop", SHAPE_LIST, is_text, NULL},      {0},
};

static const struct key sealed_keys[] = {
    {"providers", SHAPE_FILES, NULL, provider_keys},
    {"env", SHAPE_LIST, is_variable_pattern, NULL},
    {"settings", SHAPE_FILES, NULL, sealed_file_keys},
    {"references", SHAPE_LIST, is_text, NULL},
    {"commands", SHAPE_LIST, is_text, NULL},
    {"login_key", SHAPE_ONE, is_text, NULL},
    {"hide", SHAPE_LIST, is_file_name, NULL},
    {0},
};

static const struct key edit_keys[] = {
    {"from", SHAPE_LIST, is_host_path, NULL}, {"keep", SHAPE_LIST, is_text, NULL},
    {"drop", SHAPE_LIST, is_text, NULL},      {"defaults", SHAPE_ONE, is_object, NULL},
    {"text", SHAPE_ONE, is_text, NULL},       {0},
};

static const struct key briefing_keys[] = {
    {"file", SHAPE_ONE, is_document, NULL},
    {"in_root", SHAPE_ONE, is_switch, NULL},
    {"args", SHAPE_LIST, is_text, NULL},
    {0},
};

static const struct key import_keys[] = {
    {"file", SHAPE_ONE, is_file_name, NULL},
    {"key", SHAPE_ONE, is_text, NULL},
    {"value", SHAPE_ONE, is_text, NULL},
    {"names", SHAPE_LIST, is_text, NULL},
    {0},
};

static const struct key oauth_keys[] = {
    {"file", SHAPE_ONE, is_file_name, NULL},
    {"key", SHAPE_ONE, is_text, NULL},
    {0},
};

static const struct key login_keys[] = {
    {"files", SHAPE_LIST, is_file_name, NULL},
    {"folder", SHAPE_ONE, is_box_folder, NULL},
    {"host_folder", SHAPE_LIST, is_host_path, NULL},
    {"import", SHAPE_ONE, NULL, import_keys},
    {"oauth", SHAPE_ONE, NULL, oauth_keys},
    {"hint", SHAPE_ONE, is_text, NULL},
    {0},
};

static const struct key agent_keys[] = {
    {"version", SHAPE_ONE, is_version, NULL},
    {"program", SHAPE_ONE, is_program, NULL},
    {"install", SHAPE_ONE, is_text, NULL},
    {"policy", SHAPE_ONE, is_policy, NULL},
    {"env", SHAPE_ONE, is_environment, NULL},
    {"files", SHAPE_FILES, is_text, NULL},
    {"args", SHAPE_LIST, is_text, NULL},
    {"prompt_args", SHAPE_LIST, is_text, NULL},
    {"confined_args", SHAPE_LIST, is_text, NULL},
    {"unattended_args", SHAPE_LIST, is_text, NULL},
    {"session_args", SHAPE_LIST, is_text, NULL},
    {"resume_args", SHAPE_LIST, is_text, NULL},
    {"session_file", SHAPE_ONE, is_pattern, NULL},
    {"session_uuid", SHAPE_ONE, is_switch, NULL},
    {"prompt_on_stdin", SHAPE_ONE, is_switch, NULL},
    {"prompt_escape", SHAPE_ONE, is_text, NULL},
    {"prompt_after_input", SHAPE_ONE, is_text, NULL},
    {"host_folder", SHAPE_LIST, is_host_path, NULL},
    {"folder", SHAPE_ONE, is_box_folder, NULL},
    {"seed", SHAPE_LIST, is_file_name, NULL},
    {"seed_private", SHAPE_LIST, is_file_name, NULL},
    {"edit", SHAPE_FILES, NULL, edit_keys},
    {"share", SHAPE_LIST, is_file_name, NULL},
    {"history", SHAPE_FILES, is_file_name, NULL},
    {"briefing", SHAPE_ONE, NULL, briefing_keys},
    {"login", SHAPE_ONE, NULL, login_keys},
    {"sealed", SHAPE_ONE, NULL, sealed_keys},
    {0},
};

static int unknown_key(const struct key *keys, const char *name, struct error *err)
{
    const struct key *nearest = keys;
    for (const struct key *key = keys; key->name; key++)
        if (text_distance(name, key->name) < text_distance(name, nearest->name))
            nearest = key;
    unsigned distance = text_distance(name, nearest->name);
    struct error unused;
    if (keys == agent_keys && option_by_key(name, &unused) >= 0)
        return fail(err, "unknown key \"%s\"; it belongs in \"policy\"", name);
    if (distance < 4 && distance < strlen(name))
        return fail(err, "unknown key \"%s\"; did you mean \"%s\"?", name, nearest->name);
    return fail(err, "unknown key \"%s\"", name);
}

static int check_item(const struct key *keys, const cJSON *item, struct error *err);

static int check_value(const struct key *key, const cJSON *value, struct error *err)
{
    if (key->check)
        return key->check(value, err);
    if (is_object(value, err) < 0)
        return -1;
    const cJSON *item;
    cJSON_ArrayForEach (item, value)
        if (check_item(key->keys, item, err) < 0)
            return -1;
    return 0;
}

static int check_shape(const struct key *key, const cJSON *value, struct error *err)
{
    if (key->shape == SHAPE_ONE)
        return check_value(key, value, err);
    if (key->shape == SHAPE_LIST && !cJSON_IsArray(value))
        return fail(err, "expected a list of strings in [ ]");
    if (key->shape == SHAPE_FILES && is_object(value, err) < 0)
        return -1;
    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        if (item->string && check_file_name(item->string, err) < 0)
            return -1;
        if (!(item->string && cJSON_IsNull(item)) && check_value(key, item, err) < 0)
            return -1;
    }
    return 0;
}

static int check_item(const struct key *keys, const cJSON *item, struct error *err)
{
    const struct key *key = keys;
    while (key->name && !text_is(key->name, item->string))
        key++;
    if (!key->name)
        return unknown_key(keys, item->string, err);
    if (!cJSON_IsNull(item) && check_shape(key, item, err) < 0)
        return fail_in(err, "\"%s\"", key->name);
    return 0;
}

int agent_format_check(const struct config_text *file, struct error *err)
{
    /* A newer format explains any unknown key, so it is said first. */
    const cJSON *item = json_get(file->json, "version");
    if (item && check_item(agent_keys, item, err) < 0)
        return config_text_blame(file, "version", err);
    cJSON_ArrayForEach (item, file->json)
        if (check_item(agent_keys, item, err) < 0)
            return config_text_blame(file, item->string, err);
    return 0;
}
