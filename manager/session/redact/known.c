#include "session/redact/known.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "sandbox/policy/environment.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/net_options.h"
#include "session/redact/window.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DECLARED_MIN = 4, /* shorter values would blank ordinary text */
    GUESSED_MIN = 6,
    LINE_MIN = 16,
    FILE_MAX = 64 << 10
};

/* A secret that comes from a command or a pipe cannot be read a second time. */
static struct strv remembered;
static pthread_mutex_t remembered_lock = PTHREAD_MUTEX_INITIALIZER;

static void add_value(struct redact_rules *rules, const char *value, size_t min)
{
    size_t len = value ? strlen(value) : 0;
    while (len && is_one_of((uint8_t)value[len - 1], "\r\n"))
        len--;
    if (len < min)
        return;
    autofree char *whole = xstrndup(value, len);
    autobuf struct buf crlf = {0};
    strv_add_unique(&rules->values, whole);
    if (!strchr(whole, '\n'))
        return;
    /* As a terminal prints it, and line by line. */
    for (const char *c = whole; *c; c++)
        buf_add(&crlf, *c == '\n' ? "\r\n" : c, *c == '\n' ? 2 : 1);
    strv_add(&rules->values, crlf.data);
    autostrv struct strv lines = {0};
    strv_split(&lines, whole, '\n');
    strv_each (line, &lines)
        if (strlen(line) >= LINE_MIN && !text_starts(line, "-----"))
            strv_add(&rules->values, line);
}

static bool is_in(const cJSON *data, const char *key, const char *word,
                  bool (*test)(const char *, const char *))
{
    const cJSON *list = json_get(json_get(data, "variables"), key), *item;
    cJSON_ArrayForEach (item, list)
        if (test(word, item->valuestring))
            return true;
    return false;
}

/* By its words: API_KEY and accessToken are, KEYBOARD and TOKEN_FILE are not. */
static bool is_secret_name(const cJSON *data, const char *name, size_t len)
{
    autobuf struct buf lower = {0};
    autostrv struct strv words = {0};
    for (size_t i = 0; i < len; i++) {
        uint8_t c = (uint8_t)name[i];
        if (i && is_upper(c) && is_lower((uint8_t)name[i - 1]))
            buf_add_char(&lower, '_');
        buf_add_char(&lower, (char)(is_letter(c) ? to_lower(c) : '_'));
    }
    strv_split(&words, buf_text(&lower), '_');
    strv_each (word, &words)
        if (is_in(data, "words", word, text_is) || is_in(data, "endings", word, text_ends))
            return !is_in(data, "unless_last", words.items[words.count - 1], text_is);
    return false;
}

static void add_declared(struct redact_rules *rules, const char *text)
{
    autosecret struct secret_rule rule = {0};
    autobuf struct buf value = {0};
    struct error unused;
    struct stat info;
    if (secret_rule_parse(text, &rule, &unused) < 0)
        return;
    const char *file = json_string(rule.source, "file", NULL), *home = getenv("HOME");
    autofree char *path = file ? path_expand(file, home ? home : "/", "/") : NULL;
    if (secret_rule_is_given(&rule))
        add_value(rules, given_value(rule.name), DECLARED_MIN);
    else if (!path)
        add_value(rules, getenv(json_string(rule.source, "env", rule.name)), DECLARED_MIN);
    /* A pipe can be read only once, and a descriptor's number means nothing to a later call. */
    else if (!text_starts(path, "/dev/fd/") && !path_within(path, "/proc") &&
             !text_is(path, "/dev/stdin") && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
             file_read_trusted(path, FILE_MAX, &value) == 0)
        add_value(rules, buf_text(&value), DECLARED_MIN);
}

static void add_variables(struct redact_rules *rules, const cJSON *data, const struct strv *env)
{
    strv_each (pair, env) {
        const char *sign = strchr(pair, '=');
        if (sign && is_secret_name(data, pair, (size_t)(sign - pair)))
            add_value(rules, sign + 1, GUESSED_MIN);
    }
}

static void add_members(struct redact_rules *rules, const cJSON *data, const cJSON *json)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json) {
        const char *name = item->string ? item->string : "";
        if (is_secret_name(data, name, strlen(name)) || text_is(name, "access") ||
            text_is(name, "refresh"))
            add_value(rules, cJSON_GetStringValue(item), GUESSED_MIN);
        add_members(rules, data, item);
    }
}

/* A box may have written these files. */
static void add_login(struct redact_rules *rules, const cJSON *data,
                      const struct redact_login *login)
{
    const char *path = login->folder;
    autoclose int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    strv_each (name, login->files) {
        autobuf struct buf text = {0};
        struct error unused;
        if (folder < 0 || file_read(folder, name, FILE_MAX, &text) < 0)
            continue;
        autojson cJSON *json = json_parse(buf_text(&text), text.len, &unused);
        add_members(rules, data, json);
    }
}

void redact_remember_secrets(const struct policy *policy, const cJSON *config)
{
    const cJSON *secrets = json_get(config, "secrets"), *secret;
    if (!policy_is_on(policy, OPT_REDACT))
        return;
    pthread_mutex_lock(&remembered_lock);
    cJSON_ArrayForEach (secret, secrets)
        strv_add_unique(&remembered, json_string(secret, "value", ""));
    pthread_mutex_unlock(&remembered_lock);
}

void redact_rules_for_job(const struct policy *policy, const struct redact_login *login,
                          const struct strv *env, struct redact_rules *rules)
{
    rules->secrets = policy_is_on(policy, OPT_REDACT);
    rules->pii = policy_is_on(policy, OPT_REDACT_PII);
    rules->max_output = policy_number(policy, OPT_MAX_OUTPUT);
    if (!rules->secrets)
        return;
    autojson cJSON *data = builtin_load("redact");
    autostrv struct strv passed = {0};
    if (!env)
        environment_build(policy, &(struct strv){0}, environ, &passed);
    add_variables(rules, data, env ? env : &passed);
    policy_each (rule, policy, OPT_SECRETS)
        add_declared(rules, rule->value);
    if (login)
        add_login(rules, data, login);
    pthread_mutex_lock(&remembered_lock);
    strv_each (value, &remembered)
        add_value(rules, value, DECLARED_MIN);
    pthread_mutex_unlock(&remembered_lock);
}

struct redactor *redactor_for_policy(const struct policy *policy, const struct strv *env)
{
    CLEANUP(redact_rules_free) struct redact_rules rules = {0};
    redact_rules_for_job(policy, NULL, env, &rules);
    return redactor_new(&rules);
}
