/* Validating JSON against tables that describe it.
 *
 *     static const struct json_shape port = {.type = JSON_INTEGER, .min = 1, .max = 65535};
 *     static const struct json_member server_members[] = {
 *         {"hosts", &json_string_list_shape},
 *         {"port", &port},
 *         {0},
 *     };
 *     static const struct json_shape server = {.type = JSON_OBJECT, .members = server_members};
 *
 *     json_shape_check(&server, json, NULL, err);
 *
 * Validation stops at the first problem. An object's members are checked in the order of the
 * document, and its required keys after them. Shapes may also be built at run time. */
#pragma once

#include "base/json.h"

enum json_type {
    JSON_ANY, /* anything; leaves the work to `check` */
    JSON_STRING,
    JSON_BOOL,
    JSON_INTEGER,
    JSON_ARRAY,
    JSON_OBJECT, /* an object with the keys in `members` and no others */
    JSON_MAP,    /* an object whose keys the author chooses */
};

struct json_member {
    const char *key;
    const struct json_shape *shape;
};

/* A key that people may write by mistake, and the key to suggest for it. */
struct json_synonym {
    const char *written;
    const char *meant;
};

/* Every list here ends with NULL or {0}, and every pointer may be NULL. */
struct json_shape {
    enum json_type type;

    bool non_empty;             /* JSON_STRING, JSON_ARRAY, JSON_MAP */
    const char *const *choices; /* JSON_STRING: the only values allowed */
    int64_t min;                /* JSON_INTEGER: the range, with both ends; always applies */
    int64_t max;

    const struct json_shape *items; /* JSON_ARRAY, JSON_MAP: the shape of each value */
    int (*check_key)(const char *key, struct error *err); /* JSON_MAP */

    const struct json_member *members; /* JSON_OBJECT */
    const char *const *required;
    const struct json_synonym *synonyms;

    /* A further test, which runs once the value has passed all the others. Returns 0 or -1. */
    int (*check)(const cJSON *value, struct error *err);

    /* Replaces the message for any problem of this shape but JSON_UNKNOWN_KEY. */
    const char *message;
};

extern const struct json_shape json_any_shape;
extern const struct json_shape json_string_shape;
extern const struct json_shape json_bool_shape;
extern const struct json_shape json_string_list_shape;

enum json_problem_kind {
    JSON_WRONG_TYPE, /* also a number that is not whole, or is out of range */
    JSON_EMPTY,
    JSON_NOT_A_CHOICE,
    JSON_UNKNOWN_KEY,
    JSON_MISSING_KEY,
};

struct json_problem {
    enum json_problem_kind kind;
    const struct json_shape *shape; /* for an unknown or missing key, that of the object */
    const char *key; /* the unknown or missing key, else the value's own; NULL in an array */
};

/* What differs from one file format to the next. NULL stands for all zeroes. */
struct json_format {
    /* A member of an object or a map that is null counts as left out. Its key must still be valid.
     */
    bool null_is_absent;

    /* An error within a member normally starts with the keys that lead to it, as in
     * `"login": "files": expected ...`. This leaves them out. Keys of maps are never added. */
    bool omit_key_prefix;

    /* Words a problem whose shape has no `message`: fills in `err` and returns -1. It can pass the
     * kinds that it does not care about to json_shape_explain. */
    int (*explain)(const struct json_problem *problem, struct error *err);
};

/* Returns 0 if `value` has the shape, or else -1. */
int json_shape_check(const struct json_shape *shape, const cJSON *value,
                     const struct json_format *format, struct error *err);

/* Checks one member, key and value, of an object that should have the shape `object`. This is for
 * callers that loop over the members themselves, to pass the bad one to config_text_blame. */
int json_shape_check_member(const struct json_shape *object, const cJSON *member,
                            const struct json_format *format, struct error *err);

/* Fills in the standard message for a problem, and returns -1:
 *
 *     expected a string in quotes                 expected true or false, without quotes
 *     expected a list of strings in [ ]           expected a list in [ ]
 *     expected a whole number from 1 to 9, without quotes
 *     expected an object in { }
 *     must not be empty                           must be A or B
 *     the key "K" is missing
 *     unknown key "K"; did you mean "N"?          within 2 edits, or 1 if K has at most 4 letters
 *     unknown key "K"; the keys here are A, B     otherwise */
int json_shape_explain(const struct json_problem *problem, struct error *err);

/* The object's key that `key` is a synonym of, or else the nearest one within `max_distance` edits,
 * or else NULL. */
const char *json_shape_nearest_key(const struct json_shape *object, const char *key,
                                   unsigned max_distance);

/* The object's keys, as "a, b, c". */
NEVER_NULL char *json_shape_key_list(const struct json_shape *object);
