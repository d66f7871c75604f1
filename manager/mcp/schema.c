#include "mcp/schema.h"

#include "base/text.h"

#include <inttypes.h>

static int check_integer(const cJSON *rule, const cJSON *value, struct error *err)
{
    int64_t low = json_int(rule, "minimum", 0), high = json_int(rule, "maximum", 0);
    double number = value->valuedouble;
    if (cJSON_IsNumber(value) && number >= (double)low && number <= (double)high &&
        number == (double)(int64_t)number)
        return 0;
    return fail(err, "must be an integer from %" PRId64 " to %" PRId64, low, high);
}

static int check_string(const cJSON *rule, const cJSON *value, struct error *err)
{
    autostrv struct strv choices = {0};
    if (!cJSON_IsString(value))
        return fail(err, "must be a string");
    if (!*value->valuestring && json_int(rule, "minLength", 0))
        return fail(err, "must not be empty");
    json_strings(rule, "enum", &choices);
    if (!choices.count || strv_has(&choices, value->valuestring))
        return 0;
    autofree char *list = strv_join(&choices, " or ");
    return fail(err, "must be %s", list);
}

static int check_value(const cJSON *rule, const cJSON *value, struct error *err)
{
    const char *type = json_string(rule, "type", "");
    if (text_is(type, "integer"))
        return check_integer(rule, value, err);
    if (text_is(type, "boolean"))
        return cJSON_IsBool(value) ? 0 : fail(err, "must be true or false");
    return check_string(rule, value, err);
}

static int refuse_unknown(const cJSON *rules, const char *key, struct error *err)
{
    autostrv struct strv names = {0};
    const cJSON *rule;
    cJSON_ArrayForEach (rule, rules)
        strv_add(&names, rule->string);
    autofree char *list = strv_join(&names, ", ");
    return fail(err, "unknown argument \"%.100s\"; the tool takes %s", key, list);
}

int schema_check(const cJSON *schema, cJSON *arguments, struct error *err)
{
    const cJSON *rules = json_get(schema, "properties");
    autostrv struct strv required = {0};
    for (cJSON *value = arguments->child, *next; value; value = next) {
        const cJSON *rule = json_get(rules, value->string);
        next = value->next;
        if (!rule)
            return refuse_unknown(rules, value->string, err);
        if (cJSON_IsNull(value))
            cJSON_Delete(cJSON_DetachItemViaPointer(arguments, value));
        else if (check_value(rule, value, err) < 0)
            return fail_in(err, "\"%s\"", value->string);
    }
    json_strings(schema, "required", &required);
    strv_each (key, &required)
        if (!json_get(arguments, key))
            return fail(err, "the argument \"%s\" is missing", key);
    return 0;
}

int64_t schema_int(const cJSON *schema, const cJSON *arguments, const char *key)
{
    const cJSON *rule = json_get(json_get(schema, "properties"), key);
    return json_int(arguments, key, json_int(rule, "default", 0));
}
