#include "project/hostruns/user_list.h"

#include "base/config_text.h"
#include "base/json_shape.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>

enum {
    LIST_VERSION = 1,
    PATHS_MAX = 1024
};

#define FILE_MESSAGE "the keys are \"version\" and \"files\", which is a list"
#define GROUP_MESSAGE "each of \"files\" needs a text \"why\" and a list of \"paths\""
#define CONTAINING_MESSAGE "\"containing\" is a list of texts"

static int check_path(const cJSON *value, struct error *err)
{
    const char *path = value->valuestring;

    /* With a slash at each end, every component is between two slashes. */
    autofree char *framed = xformat("/%s/", path);
    if (strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../"))
        return fail(err, "'%s' must be relative, without empty, `.` or `..` parts", path);

    const char *stars = strstr(path, "**");
    if (!stars)
        return 0;
    if (stars == path || !text_is(stars - 1, "/**"))
        return fail(err, "'%s' may have `**` only at its end: it holds in every folder anyway",
                    path);
    return 0;
}

static int check_path_count(const cJSON *groups, struct error *err)
{
    int count = 0;
    const cJSON *group;
    cJSON_ArrayForEach (group, groups) {
        count += cJSON_GetArraySize(json_get(group, "paths"));
    }

    if (count > PATHS_MAX)
        return fail(err, "there are more than %d paths", PATHS_MAX);
    return 0;
}

static const struct json_shape why_shape = {.type = JSON_STRING, .message = GROUP_MESSAGE};

static const struct json_shape path_shape = {
    .type = JSON_STRING,
    .non_empty = true,
    .check = check_path,
    .message = GROUP_MESSAGE,
};

static const struct json_shape paths_shape = {
    .type = JSON_ARRAY,
    .items = &path_shape,
    .message = GROUP_MESSAGE,
};

static const struct json_shape contained_text_shape = {
    .type = JSON_STRING,
    .non_empty = true,
    .message = CONTAINING_MESSAGE,
};

static const struct json_shape containing_shape = {
    .type = JSON_ARRAY,
    .items = &contained_text_shape,
    .message = CONTAINING_MESSAGE,
};

static const struct json_member group_members[] = {
    {"why", &why_shape},
    {"paths", &paths_shape},
    {"containing", &containing_shape},
    {"in_packages", &json_bool_shape},
    {"removal", &json_bool_shape},
    {0},
};

static const char *const required_group_keys[] = {"why", "paths", NULL};

static const struct json_shape group_shape = {
    .type = JSON_OBJECT,
    .members = group_members,
    .required = required_group_keys,
    .message = GROUP_MESSAGE,
};

static const struct json_shape groups_shape = {
    .type = JSON_ARRAY,
    .items = &group_shape,
    .check = check_path_count,
    .message = FILE_MESSAGE,
};

static const struct json_shape version_shape = {
    .type = JSON_INTEGER,
    .min = LIST_VERSION,
    .max = LIST_VERSION,
};

static const struct json_member file_members[] = {
    {"version", &version_shape},
    {"files", &groups_shape},
    {0},
};

static const struct json_shape file_shape = {.type = JSON_OBJECT, .members = file_members};

/* Words the problems that have no fixed `message`. */
static int explain_problem(const struct json_problem *problem, struct error *err)
{
    if (problem->shape == &version_shape)
        return fail(err, "this box reads version %d only; upgrade it", LIST_VERSION);
    if (problem->shape == &json_bool_shape)
        return fail(err, "\"%s\" is true or false", problem->key);

    /* What remains is an unknown key. */
    if (problem->shape == &group_shape)
        return fail(err, "\"%s\" is not why, paths, containing, in_packages or removal",
                    problem->key);
    return fail(err, FILE_MESSAGE);
}

static int validate(const struct config_text *file, struct error *err)
{
    static const struct json_format format = {.omit_key_prefix = true, .explain = explain_problem};

    /* Check the keys one by one, so that an error can give the line of its key. */
    const cJSON *member;
    cJSON_ArrayForEach (member, file->json) {
        if (json_shape_check_member(&file_shape, member, &format, err) < 0)
            return config_text_blame(file, member->string, err);
    }
    return 0;
}

int hostruns_user_list_append(const struct places *places, cJSON *groups, struct error *err)
{
    autofree char *path = path_join(places->config, "host-runs.json");
    autoconfig struct config_text file = {0};
    if (config_text_load(path, &file, err) < 0)
        return -1;
    if (validate(&file, err) < 0)
        return -1;

    const cJSON *user_groups = json_get(file.json, "files");
    const cJSON *group;
    cJSON_ArrayForEach (group, user_groups) {
        cJSON_AddItemToArray(groups, cJSON_Duplicate(group, true));
    }
    return 0;
}
