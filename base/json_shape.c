#include "base/json_shape.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    SHORT_KEY_MAX = 4 /* two edits turn a key this short into too many others */
};

const struct json_shape json_any_shape = {.type = JSON_ANY};
const struct json_shape json_string_shape = {.type = JSON_STRING};
const struct json_shape json_bool_shape = {.type = JSON_BOOL};
const struct json_shape json_string_list_shape = {.type = JSON_ARRAY, .items = &json_string_shape};

static const struct json_format default_format;

static const struct json_member *find_member(const struct json_shape *object, const char *key)
{
    for (size_t i = 0; object->members && object->members[i].key; i++) {
        if (text_is(object->members[i].key, key))
            return &object->members[i];
    }
    return NULL;
}

static void collect_keys(const struct json_shape *object, struct strv *keys)
{
    for (size_t i = 0; object->members && object->members[i].key; i++)
        strv_add(keys, object->members[i].key);
}

static void collect_choices(const struct json_shape *shape, struct strv *choices)
{
    for (size_t i = 0; shape->choices && shape->choices[i]; i++)
        strv_add(choices, shape->choices[i]);
}

char *json_shape_key_list(const struct json_shape *object)
{
    autostrv struct strv keys = {0};

    collect_keys(object, &keys);
    return strv_join(&keys, ", ");
}

const char *json_shape_nearest_key(const struct json_shape *object, const char *key,
                                   unsigned max_distance)
{
    /* Several objects may share one table of synonyms, so the meant key need not be here. */
    for (size_t i = 0; object->synonyms && object->synonyms[i].written; i++) {
        const struct json_synonym *synonym = &object->synonyms[i];
        if (strcasecmp(synonym->written, key) == 0 && find_member(object, synonym->meant))
            return synonym->meant;
    }

    autostrv struct strv keys = {0};
    collect_keys(object, &keys);

    /* Return the table's own string, since `keys` is about to be freed. */
    const struct json_member *nearest = find_member(object, text_nearest(key, &keys, max_distance));
    return nearest ? nearest->key : NULL;
}

static int explain_wrong_type(const struct json_shape *shape, struct error *err)
{
    switch (shape->type) {
    case JSON_STRING:
        return fail(err, "expected a string in quotes");
    case JSON_BOOL:
        return fail(err, "expected true or false, without quotes");
    case JSON_INTEGER:
        return fail(err, "expected a whole number from %" PRId64 " to %" PRId64 ", without quotes",
                    shape->min, shape->max);
    case JSON_ARRAY:
        if (shape->items && shape->items->type == JSON_STRING)
            return fail(err, "expected a list of strings in [ ]");
        return fail(err, "expected a list in [ ]");
    default:
        return fail(err, "expected an object in { }");
    }
}

static int explain_choices(const struct json_shape *shape, struct error *err)
{
    autostrv struct strv choices = {0};
    collect_choices(shape, &choices);

    autofree char *list = strv_join(&choices, " or ");
    return fail(err, "must be %s", list);
}

static int explain_unknown_key(const struct json_shape *object, const char *key, struct error *err)
{
    unsigned max_distance = strlen(key) > SHORT_KEY_MAX ? 2 : 1;
    const char *nearest = json_shape_nearest_key(object, key, max_distance);
    if (nearest)
        return fail(err, "unknown key \"%s\"; did you mean \"%s\"?", key, nearest);

    autofree char *list = json_shape_key_list(object);
    return fail(err, "unknown key \"%.80s\"; the keys here are %s", key, list);
}

int json_shape_explain(const struct json_problem *problem, struct error *err)
{
    switch (problem->kind) {
    case JSON_EMPTY:
        return fail(err, "must not be empty");
    case JSON_NOT_A_CHOICE:
        return explain_choices(problem->shape, err);
    case JSON_UNKNOWN_KEY:
        return explain_unknown_key(problem->shape, problem->key, err);
    case JSON_MISSING_KEY:
        return fail(err, "the key \"%s\" is missing", problem->key);
    default:
        return explain_wrong_type(problem->shape, err);
    }
}

/* Fills in `err` with the most specific wording that there is, and returns -1. */
static int report(enum json_problem_kind kind, const struct json_shape *shape, const char *key,
                  const struct json_format *format, struct error *err)
{
    struct json_problem problem = {.kind = kind, .shape = shape, .key = key};

    if (shape->message && kind != JSON_UNKNOWN_KEY)
        error_set(err, "%s", shape->message);
    else if (format->explain)
        format->explain(&problem, err);
    else
        json_shape_explain(&problem, err);
    return -1;
}

static bool is_integer_in_range(const struct json_shape *shape, const cJSON *value)
{
    if (!cJSON_IsNumber(value))
        return false;

    /* The range comes first: converting a number that does not fit is undefined. */
    double number = value->valuedouble;
    bool in_range = number >= (double)shape->min && number <= (double)shape->max;
    if (!in_range || number >= (double)INT64_MAX)
        return false;
    return number == (double)(int64_t)number;
}

static bool has_type(const struct json_shape *shape, const cJSON *value)
{
    switch (shape->type) {
    case JSON_STRING:
        return cJSON_IsString(value);
    case JSON_BOOL:
        return cJSON_IsBool(value);
    case JSON_INTEGER:
        return is_integer_in_range(shape, value);
    case JSON_ARRAY:
        return cJSON_IsArray(value);
    case JSON_OBJECT:
    case JSON_MAP:
        return cJSON_IsObject(value);
    default:
        return true;
    }
}

static bool is_empty(const cJSON *value)
{
    if (cJSON_IsString(value))
        return value->valuestring[0] == '\0';
    return value->child == NULL;
}

static bool is_a_choice(const struct json_shape *shape, const cJSON *value)
{
    for (size_t i = 0; shape->choices[i]; i++) {
        if (text_is(shape->choices[i], value->valuestring))
            return true;
    }
    return false;
}

static bool is_absent(const cJSON *member, const struct json_format *format)
{
    return !member || (format->null_is_absent && cJSON_IsNull(member));
}

/* Checks what an array or a map holds. */
static int check_items(const struct json_shape *shape, const cJSON *container,
                       const struct json_format *format, struct error *err)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, container) {
        if (shape->type == JSON_MAP) {
            if (shape->check_key && shape->check_key(item->string, err) < 0)
                return -1;
            if (is_absent(item, format))
                continue;
        }

        if (shape->items && json_shape_check(shape->items, item, format, err) < 0)
            return -1;
    }
    return 0;
}

static int check_members(const struct json_shape *shape, const cJSON *object,
                         const struct json_format *format, struct error *err)
{
    const cJSON *member;

    cJSON_ArrayForEach (member, object) {
        if (json_shape_check_member(shape, member, format, err) < 0)
            return -1;
    }

    for (size_t i = 0; shape->required && shape->required[i]; i++) {
        const char *key = shape->required[i];
        if (is_absent(json_get(object, key), format))
            return report(JSON_MISSING_KEY, shape, key, format, err);
    }
    return 0;
}

int json_shape_check_member(const struct json_shape *object, const cJSON *member,
                            const struct json_format *format, struct error *err)
{
    if (!format)
        format = &default_format;

    const struct json_member *known = find_member(object, member->string);
    if (!known)
        return report(JSON_UNKNOWN_KEY, object, member->string, format, err);
    if (!known->shape || is_absent(member, format))
        return 0;

    if (json_shape_check(known->shape, member, format, err) == 0)
        return 0;
    if (!format->omit_key_prefix)
        error_prefix(err, "\"%s\"", known->key);
    return -1;
}

int json_shape_check(const struct json_shape *shape, const cJSON *value,
                     const struct json_format *format, struct error *err)
{
    if (!format)
        format = &default_format;

    if (!value)
        return report(JSON_WRONG_TYPE, shape, NULL, format, err);
    if (!has_type(shape, value))
        return report(JSON_WRONG_TYPE, shape, value->string, format, err);
    if (shape->non_empty && is_empty(value))
        return report(JSON_EMPTY, shape, value->string, format, err);
    if (shape->choices && !is_a_choice(shape, value))
        return report(JSON_NOT_A_CHOICE, shape, value->string, format, err);

    if (shape->type == JSON_OBJECT) {
        if (check_members(shape, value, format, err) < 0)
            return -1;
    } else if (shape->type == JSON_ARRAY || shape->type == JSON_MAP) {
        if (check_items(shape, value, format, err) < 0)
            return -1;
    }

    if (shape->check)
        return shape->check(value, err);
    return 0;
}
