#include "sandbox/policy/given.h"

#include "base/io.h"
#include "base/text.h"
#include "sandbox/policy/net_options.h"

#include <inttypes.h>
#include <nettle/hmac.h>
#include <string.h>
#include <sys/random.h>

static cJSON *values;
static char *stored_in;

int given_check_value(const char *name, const char *value, struct error *err)
{
    for (const char *c = value; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f || c - value >= SECRET_VALUE_MAX)
            return fail(
                err, "the secret %s cannot stand in a header; it must be one line of up to 16 KiB",
                name);
    return 0;
}

int given_take(cJSON *secrets, const char *file, struct error *err)
{
    for (cJSON *member = cJSON_IsObject(secrets) ? secrets->child : NULL; member;
         member = member->next) {
        if (!json_get(member, "value"))
            continue;
        const char *value = json_string(member, "value", "");
        if (!*value)
            return fail(err, "\"secrets\": %s: \"value\" takes a string that is not empty",
                        member->string);
        if (given_check_value(member->string, value, err) < 0)
            return -1;
        if (!values) {
            values = cJSON_CreateObject();
            stored_in = file ? xstrdup(file) : NULL;
        }
        json_set_string(values, member->string, value);
        json_set(member, "value", NULL);
        json_set_bool(member, "given", true);
    }
    return 0;
}

const char *given_value(const char *name)
{
    return json_string(values, name, NULL);
}

const char *given_file(void)
{
    return stored_in;
}

int given_refuse_saving(const struct policy *policy, struct error *err)
{
    policy_each (rule, policy, OPT_SECRETS) {
        autosecret struct secret_rule secret = {0};
        if (secret_rule_parse(rule->value, &secret, err) < 0)
            return -1;
        if (secret_rule_is_given(&secret))
            return fail(err, "the value of the secret %s is never saved; " GIVEN_ADVICE,
                        secret.name);
    }
    return 0;
}

static char *mark_of(const char *salt, const char *value)
{
    struct hmac_sha256_ctx hash;
    uint64_t digest;
    hmac_sha256_set_key(&hash, strlen(salt), (const uint8_t *)salt);
    hmac_sha256_update(&hash, strlen(value), (const uint8_t *)value);
    hmac_sha256_digest(&hash, sizeof(digest), (uint8_t *)&digest);
    return xformat("%s:%016" PRIx64, salt, digest);
}

cJSON *given_marks(void)
{
    cJSON *marks = values ? cJSON_CreateObject() : NULL;
    const cJSON *value;
    cJSON_ArrayForEach (value, values) {
        uint64_t random;
        if (getrandom(&random, sizeof(random), 0) != sizeof(random))
            random = (uint64_t)io_clock_ms();
        autofree char *salt = xformat("%016" PRIx64, random);
        autofree char *mark = mark_of(salt, value->valuestring);
        json_set_string(marks, value->string, mark);
    }
    return marks;
}

int given_check_marks(const cJSON *marks, struct error *err)
{
    const cJSON *value;
    cJSON_ArrayForEach (value, values) {
        const char *theirs = json_string(marks, value->string, "");
        autofree char *salt = xstrndup(theirs, strcspn(theirs, ":"));
        autofree char *ours = mark_of(salt, value->valuestring);
        if (!text_is(ours, theirs))
            return fail(err,
                        "the box is already running, and not with this value of the secret %s; "
                        "`box stop` it first",
                        value->string);
    }
    return 0;
}
