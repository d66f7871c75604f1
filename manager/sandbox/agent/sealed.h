/* What a sealed box gets in place of its agent's keys, worked out from the "sealed" part of the
 * agent's profile and the host's own environment and files. Nothing that a box can write counts.
 *
 * Such a box shares no state with the same box unsealed, where real keys may lie anywhere: it has a
 * home, a profile and a history of its own, and its login and private settings live in /run. */
#pragma once

#include "sandbox/agent/agent.h"
#include "sandbox/policy/inside.h"
#include "sandbox/policy/policy.h"

#define INSIDE_SEALED INSIDE_OWN "/settings"
#define SEALED_STATE "sealed"    /* in the box's folder of the registry, and in .box/sessions */
#define SEALED_PROFILE ".sealed" /* after the agent's name, in .box/profile */

enum {
    SEALED_KEYS_MAX = 256
};

/* Returns the placeholder for a key, or NULL. */
typedef char *sealed_mint(cJSON *config, const char *name, const char *value,
                          const struct strv *hosts, struct error *err);

struct seal {
    const struct places *places;
    const struct policy *policy;
    const struct agent *agent;
    const struct strv *projects; /* what boxes can write to */
    sealed_mint *mint;           /* NULL: the placeholders stand for nothing */
    cJSON *config;               /* for `mint` */

    struct strv env;      /* placeholders and base URLs */
    struct strv withheld; /* names and patterns of variables that no job may get */
    struct strv settings; /* NAME=TEXT */
    struct strv login;    /* NAME=TEXT */
    struct strv hosts;    /* of the providers that have a key */
    struct strv values;   /* every real key that was seen, usable or not */
    struct strv notices;

    const cJSON *rules;
    cJSON *providers;      /* the profile's, with the "urls" and "keys" that the user has added */
    struct strv variables; /* the host's, as the agent would see them */
    struct strv secrets;   /* variables that the policy makes secrets of */
    size_t key_count;
};

#define autoseal CLEANUP(sealed_free)

/* Fills in a seal that has its first group of members. */
void sealed_survey(struct seal *seal);
void sealed_free(struct seal *seal);

bool sealed_holds_key(const struct seal *seal, const char *text, size_t len);

/* For jobs, whose callers may have other keys: the agent's "allow_env" gives way to "sealed.env".
 */
void sealed_narrow_policy(const struct agent *agent, struct policy *policy);

/* sealed.c, for sealed_settings.c */

bool sealed_is_harmless(const struct seal *seal, const char *variable);
void sealed_add_to_provider(struct seal *seal, const char *id, const char *list, const char *text);
PRINTF(2, 3) void sealed_notice(struct seal *seal, const char *format, ...);

/* What stands for a key as a file gives it, or NULL to leave it out. `where` is for people. */
char *sealed_replace(struct seal *seal, const char *id, const char *where, const char *text);

/* sealed_settings.c: `files` has the JSON of each file by its name. */
cJSON *sealed_read_settings(struct seal *seal);
void sealed_write_settings(struct seal *seal, cJSON *files);
void sealed_write_login(struct seal *seal);

/* sealed_toml.c: tables, and values that fit on a line. The names of others go to `skipped`. */
cJSON *sealed_toml_parse(const char *text, struct strv *skipped);
NEVER_NULL char *sealed_toml_print(const cJSON *json);

/* sealed_mounts.c */

struct builder;
struct plan;

/* Gives the plan its own home and login, and hides the host's files that may hold the agents'
 * keys. Adds the providers' hosts to `hosts`. */
void sealed_mounts_add(struct builder *builder, const struct agent *agent, struct strv *hosts);
bool sealed_is_planned(const struct plan *plan);
