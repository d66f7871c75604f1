/* The schema is turned into the tables of base/json_shape.h, which does the checking. */
#include "mcp/schema.h"

#include "base/json_shape.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The shape of one argument, and the list that it points to. */
struct argument_shape {
    struct json_shape shape;
    struct strv choices;
};

/* The shape of a tool's arguments, and all that it points to. */
struct tool_shape {
    struct json_shape shape;
    struct json_member *members;
    struct argument_shape *arguments;
    size_t count;
    struct strv required;
};

static void tool_shape_free(struct tool_shape *tool)
{
    for (size_t i = 0; i < tool->count; i++)
        strv_free(&tool->arguments[i].choices);

    free(tool->arguments);
    free(tool->members);
    strv_free(&tool->required);
}

static void make_argument_shape(const cJSON *property, struct argument_shape *argument)
{
    struct json_shape *shape = &argument->shape;
    const char *type = json_string(property, "type", "");

    if (text_is(type, "boolean")) {
        shape->type = JSON_BOOL;
    } else if (text_is(type, "integer")) {
        shape->type = JSON_INTEGER;
        shape->min = json_int(property, "minimum", 0);
        shape->max = json_int(property, "maximum", 0);
    } else {
        shape->type = JSON_STRING;
        shape->non_empty = json_int(property, "minLength", 0) > 0;
        json_strings(property, "enum", &argument->choices);
        shape->choices = (const char *const *)argument->choices.items;
    }
}

static void make_tool_shape(const cJSON *schema, struct tool_shape *tool)
{
    const cJSON *properties = json_get(schema, "properties");
    size_t count = (size_t)cJSON_GetArraySize(properties);
    tool->members = xalloc((count + 1) * sizeof(*tool->members));
    tool->arguments = xalloc((count + 1) * sizeof(*tool->arguments));

    const cJSON *property;
    cJSON_ArrayForEach (property, properties) {
        struct argument_shape *argument = &tool->arguments[tool->count];
        make_argument_shape(property, argument);
        tool->members[tool->count] = (struct json_member){property->string, &argument->shape};
        tool->count++;
    }

    json_strings(schema, "required", &tool->required);
    tool->shape = (struct json_shape){
        .type = JSON_OBJECT,
        .members = tool->members,
        .required = (const char *const *)tool->required.items,
    };
}

static int explain_wrong_type(const struct json_shape *shape, struct error *err)
{
    if (shape->type == JSON_INTEGER)
        return fail(err, "must be an integer from %" PRId64 " to %" PRId64, shape->min, shape->max);
    if (shape->type == JSON_BOOL)
        return fail(err, "must be true or false");
    return fail(err, "must be a string");
}

/* In the words of a tool call, rather than those of a file. */
static int explain(const struct json_problem *problem, struct error *err)
{
    if (problem->kind == JSON_WRONG_TYPE)
        return explain_wrong_type(problem->shape, err);
    if (problem->kind == JSON_MISSING_KEY)
        return fail(err, "the argument \"%s\" is missing", problem->key);

    if (problem->kind == JSON_UNKNOWN_KEY) {
        autofree char *known = json_shape_key_list(problem->shape);
        return fail(err, "unknown argument \"%.100s\"; the tool takes %s", problem->key, known);
    }
    return json_shape_explain(problem, err);
}

static void remove_nulls(cJSON *arguments)
{
    cJSON *value = arguments->child;
    while (value) {
        cJSON *next = value->next;
        if (cJSON_IsNull(value))
            cJSON_Delete(cJSON_DetachItemViaPointer(arguments, value));
        value = next;
    }
}

int schema_check(const cJSON *schema, cJSON *arguments, struct error *err)
{
    static const struct json_format format = {.null_is_absent = true, .explain = explain};

    CLEANUP(tool_shape_free) struct tool_shape tool = {0};
    make_tool_shape(schema, &tool);
    if (json_shape_check(&tool.shape, arguments, &format, err) < 0)
        return -1;

    remove_nulls(arguments);
    return 0;
}

int64_t schema_int(const cJSON *schema, const cJSON *arguments, const char *key)
{
    const cJSON *property = json_get(json_get(schema, "properties"), key);
    return json_int(arguments, key, json_int(property, "default", 0));
}
