/* The agent's private settings and its login, as a sealed box gets them. A file that the profile
 * does not describe stays out, as box cannot tell where its keys are. */
#include "sandbox/agent/sealed.h"

#include "base/config_text.h"
#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum {
    SETTINGS_MAX = 16 << 20,
    NAMED_MAX = 6 /* in one notice */
};

struct visit {
    struct seal *seal;
    const char *file;
    cJSON *parent;
    const char *id;    /* of the provider */
    const char *path;  /* of the value, with dots */
    struct strv *kept; /* FILE/PATH of what is known to hold no real key */
    struct strv *dropped;
};

typedef void visitor(const struct visit *visit, cJSON *value);

static char *path_to(const struct visit *visit, const cJSON *child, size_t index)
{
    const char *dot = *visit->path ? "." : "";
    return child->string ? xformat("%s%s%s", visit->path, dot, child->string)
                         : xformat("%s%s%zu", visit->path, dot, index);
}

static void walk(struct visit visit, cJSON *node, char *const *steps, visitor *act)
{
    if (!*steps) {
        act(&visit, node);
        return;
    }
    bool is_id = text_is(*steps, "{id}");
    size_t index = 0;
    for (cJSON *child = node->child, *next; child; child = next, index++) {
        next = child->next;
        if (is_id ? !child->string : fnmatch(*steps, child->string ? child->string : "", 0) != 0)
            continue;
        autofree char *path = path_to(&visit, child, index);
        struct visit inner = visit;
        inner.parent = node;
        inner.path = path;
        inner.id = is_id ? child->string : visit.id;
        walk(inner, child, steps + 1, act);
    }
}

/* Visits what the file's rule lists under `list`. */
static void visit_all(struct visit visit, cJSON *file, const char *list, visitor *act)
{
    const cJSON *rule = json_get(json_get(visit.seal->rules, "settings"), file->string);
    autostrv struct strv patterns = {0};
    json_strings(rule, list, &patterns);
    visit.file = file->string;
    visit.id = json_string(rule, "provider", "");
    visit.path = "";
    strv_each (pattern, &patterns) {
        autostrv struct strv steps = {0};
        strv_split(&steps, pattern, '.');
        if (steps.count)
            walk(visit, file, steps.items, act);
    }
}

static void take_url(const struct visit *visit, cJSON *value)
{
    if (cJSON_IsString(value))
        sealed_add_to_provider(visit->seal, visit->id, "urls", value->valuestring);
}

static void take_key_name(const struct visit *visit, cJSON *value)
{
    const char *name = cJSON_GetStringValue(value);
    struct error unused;
    if (name && option_check_name(name, &unused) == 0)
        sealed_add_to_provider(visit->seal, visit->id, "keys", name);
}

static void take_variable(const struct visit *visit, cJSON *value)
{
    if (value->string && !strchr(value->string, '=') && cJSON_IsString(value) &&
        *value->valuestring && !strv_has(&visit->seal->secrets, value->string))
        strv_set(&visit->seal->variables, value->string, value->valuestring);
}

static void erase(const struct visit *visit, cJSON *value)
{
    cJSON_Delete(cJSON_DetachItemViaPointer(visit->parent, value));
}

static void drop(const struct visit *visit, cJSON *value)
{
    if (value->child || cJSON_IsString(value) || cJSON_IsRaw(value))
        strv_add(visit->dropped, visit->path);
    erase(visit, value);
}

static void keep(const struct visit *visit, cJSON *value)
{
    if (cJSON_IsString(value))
        strv_add_owned(visit->kept, path_join(visit->file, visit->path));
}

static void replace_key(const struct visit *visit, cJSON *value)
{
    autofree char *where = xformat("%s in %s", visit->path, visit->file);
    autofree char *placeholder =
        cJSON_IsString(value) ? sealed_replace(visit->seal, visit->id, where, value->valuestring)
                              : NULL;
    if (placeholder && cJSON_SetValuestring(value, placeholder))
        keep(visit, value);
    else
        erase(visit, value);
}

static bool names_credential(const char *name)
{
    static const char *const patterns[] = {"*key",  "*token",  "*secret",       "*password",
                                           "*auth", "*cookie", "*authorization"};
    for (size_t i = 0; name && i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* Any header may hold a key. But the proxy blanks keys in answers, so none is made one lightly. */
static void replace_header(const struct visit *visit, cJSON *value)
{
    (names_credential(value->string) ? replace_key : drop)(visit, value);
}

/* Keys and base URLs reach the agent through the environment instead. */
static void filter_variable(const struct visit *visit, cJSON *value)
{
    const char *name = value->string ? value->string : "";
    if (strv_get(&visit->seal->env, name) || strv_has(&visit->seal->secrets, name))
        erase(visit, value);
    else if (!sealed_is_harmless(visit->seal, name))
        drop(visit, value);
}

static bool has_password(const char *text)
{
    const char *rest = strstr(text, "://");
    if (!rest || text_starts(rest, "://git@"))
        return false;
    return memchr(rest + 3, '@', strcspn(rest + 3, "/ "));
}

/* For what the profile has not foreseen: known keys, and whatever looks like a credential. */
static void sweep(const struct visit *visit, cJSON *value)
{
    const char *text = value->valuestring;
    autofree char *place = path_join(visit->file, visit->path);
    if (!text)
        walk(*visit, value, (char *[]){"*", NULL}, sweep);
    else if (!strv_has(visit->kept, place) &&
             (sealed_holds_key(visit->seal, text, strlen(text)) || has_password(text) ||
              (cJSON_IsString(value) && names_credential(value->string))))
        drop(visit, value);
}

static void report_dropped(struct seal *seal, const char *file, struct strv *paths)
{
    size_t more = paths->count > NAMED_MAX ? paths->count - NAMED_MAX : 0;
    while (paths->count > NAMED_MAX)
        strv_remove(paths, NAMED_MAX);
    if (more)
        strv_add_owned(paths, xformat("%zu more", more));
    autofree char *list = strv_join(paths, ", ");
    if (paths->count)
        sealed_notice(seal, "%s comes without %s, which may hold keys; see box-agent(5)", file,
                      list);
}

/* NULL for a file that is missing, or cannot be used. */
static cJSON *read_host(struct seal *seal, const char *path)
{
    autostrv struct strv route = {0};
    autobuf struct buf text = {0};
    if (file_read_trusted(path, SETTINGS_MAX, &text) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            sealed_notice(seal, "%s is left out: %s", path, strerror(errno));
        return NULL;
    }
    autofree char *real = path_resolve(path, &route);
    strv_add(&route, real ? real : path);
    strv_each (step, &route) {
        if (!path_within_any(step, seal->projects))
            continue;
        sealed_notice(seal,
                      "%s is left out, as a box could change it: %s lies in a project; move it out",
                      path, step);
        return NULL;
    }
    if (text_ends(path, ".toml")) {
        autostrv struct strv skipped = {0};
        cJSON *json = sealed_toml_parse(buf_text(&text), &skipped);
        report_dropped(seal, path_name(path), &skipped);
        return json;
    }
    /* An agent's own state can be larger than any file that people write. */
    struct error err;
    autoconfig struct config_text file = {.json = json_parse(buf_text(&text), text.len, &err)};
    if (!file.json && config_text_parse(path, &text, &file, &err) < 0)
        sealed_notice(seal, "%s is left out, as it is not valid JSON; correct it", path);
    return TAKE(file.json);
}

/* Without what an unsealed box would not get either. */
static void keep_only(cJSON *file, const cJSON *edit)
{
    autostrv struct strv wanted = {0};
    json_strings(edit, "keep", &wanted);
    for (cJSON *child = json_get(edit, "keep") ? file->child : NULL, *next; child; child = next) {
        next = child->next;
        if (!strv_has(&wanted, child->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(file, child));
    }
}

cJSON *sealed_read_settings(struct seal *seal)
{
    cJSON *files = cJSON_CreateObject();
    autofree char *folder = agent_host_folder(seal->agent, seal->places);
    autostrv struct strv names = {0};
    if (!seal->places->tenant)
        json_strings(seal->agent->json, "seed_private", &names);
    strv_each (name, &names) {
        const cJSON *edit = json_get(json_get(seal->agent->json, "edit"), name);
        autofree char *path = agent_host_path(edit, "from", seal->places);
        if (!path && folder)
            path = path_join(folder, name);
        bool described = json_get(json_get(seal->rules, "settings"), name);
        if (path && !described && access(path, F_OK) == 0)
            sealed_notice(seal, "%s is left out, as it may hold keys; see box-agent(5)", path);
        cJSON *file = path && described ? read_host(seal, path) : NULL;
        if (!file)
            continue;
        keep_only(file, edit);
        json_set(files, name, file);
        struct visit visit = {.seal = seal};
        visit_all(visit, file, "variables", take_variable);
        visit_all(visit, file, "urls", take_url);
        visit_all(visit, file, "key_names", take_key_name);
    }
    return files;
}

void sealed_write_settings(struct seal *seal, cJSON *files)
{
    autostrv struct strv kept = {0};
    cJSON *file;
    /* Every key must be known before any file is swept. */
    cJSON_ArrayForEach (file, files) {
        autostrv struct strv dropped = {0};
        struct visit visit = {.seal = seal, .kept = &kept, .dropped = &dropped};
        visit_all(visit, file, "keys", replace_key);
        visit_all(visit, file, "headers", replace_header);
        visit_all(visit, file, "key_names", keep);
        visit_all(visit, file, "variables", filter_variable);
        visit_all(visit, file, "drop", drop);
        report_dropped(seal, file->string, &dropped);
    }
    cJSON_ArrayForEach (file, files) {
        autostrv struct strv dropped = {0};
        sweep(&(struct visit){seal, file->string, .path = "", .kept = &kept, .dropped = &dropped},
              file);
        report_dropped(seal, file->string, &dropped);
        autofree char *text =
            text_ends(file->string, ".toml") ? sealed_toml_print(file) : json_print(file, true);
        strv_set(&seal->settings, file->string, text);
    }
}

static void report_oauth(struct seal *seal, const char *name)
{
    sealed_notice(seal,
                  "your OAuth login (%s) is left out, as only API keys can be sealed; use one, or "
                  "start without --sealed",
                  name);
}

/* The provider that has a key variable of this name. */
static const char *provider_of(const struct seal *seal, const char *variable)
{
    const cJSON *provider;
    cJSON_ArrayForEach (provider, seal->providers) {
        autostrv struct strv names = {0};
        json_strings(provider, "keys", &names);
        if (strv_has(&names, variable))
            return provider->string;
    }
    return "";
}

/* Only the kind and the key come across: an entry may hold other secrets. */
static cJSON *seal_entry(struct seal *seal, const cJSON *rule, const cJSON *entry)
{
    const char *tag = json_string(rule, "key", ""), *kind = json_string(entry, tag, NULL);
    const char *field = json_string(seal->rules, "login_key", "key");
    autofree char *where = xformat("%s in %s", entry->string, json_string(rule, "file", ""));
    autostrv struct strv names = {0};
    json_strings(rule, "names", &names);
    if (cJSON_IsString(entry) && strv_has(&names, entry->string)) {
        autofree char *placeholder =
            sealed_replace(seal, provider_of(seal, entry->string), where, entry->valuestring);
        return placeholder ? cJSON_CreateString(placeholder) : NULL;
    }
    if (!kind)
        return NULL;
    if (!text_is(kind, json_string(rule, "value", ""))) {
        report_oauth(seal, entry->string);
        return NULL;
    }
    autofree char *placeholder =
        sealed_replace(seal, entry->string, where, json_string(entry, field, ""));
    if (!placeholder)
        return NULL;
    cJSON *made = cJSON_CreateObject();
    json_set_string(made, tag, kind);
    json_set_string(made, field, placeholder);
    return made;
}

static cJSON *read_login(struct seal *seal, const cJSON *rule)
{
    const char *name = json_string(rule, "file", NULL);
    autofree char *folder = agent_host_login(seal->agent, seal->places);
    autofree char *path = name && folder ? path_join(folder, name) : NULL;
    return path && !seal->places->tenant ? read_host(seal, path) : NULL;
}

void sealed_write_login(struct seal *seal)
{
    const cJSON *login = json_get(seal->agent->json, "login"), *entry;
    const cJSON *import = json_get(login, "import"), *oauth = json_get(login, "oauth");
    autojson cJSON *host = read_login(seal, import), *tokens = read_login(seal, oauth),
                   *made = cJSON_CreateObject();
    const cJSON *token = json_get(tokens, json_string(oauth, "key", ""));
    if (token && !cJSON_IsNull(token))
        report_oauth(seal, seal->agent->name);
    cJSON_ArrayForEach (entry, host)
        json_set(made, entry->string, seal_entry(seal, import, entry));
    autofree char *text = json_print(made, true);
    if (made->child)
        strv_set(&seal->login, json_string(import, "file", ""), text);
}
