/* Puts a box's policy together from its layers, and chooses its agent.
 *
 * Later over earlier: base, the agent's profile, config.json, named profiles, the project's
 * box.json, the box's saved settings, flags. */
#pragma once

#include "base/config_text.h"
#include "registry/registry.h"
#include "sandbox/agent/agent.h"
#include "sandbox/policy/policy.h"

struct layers_input {
    const struct places *places;
    const char *project;         /* NULL for an empty /work */
    const struct record *record; /* NULL for a throw-away box */
    const struct policy *flags;  /* anchored to the project */
};

struct layers {
    struct policy policy;
    struct agent agent;     /* without a name in a throw-away box */
    bool agent_is_stand_in; /* the shell, because no agent is installed */
    struct strv notices;

    char project_hash[65]; /* of box.json; "" if there is none */
    bool project_trusted;
    struct policy widening; /* what box.json asks for that needs trust, given or not */
    struct policy left_out; /* the part of it that is not in `policy` */

    /* Its approval and allow_commands, trusted or not: they hold beside the user's. */
    struct policy project_guards;
};

#define autolayers CLEANUP(layers_free)

int layers_load(const struct layers_input *input, struct layers *layers, struct error *err);
void layers_free(struct layers *layers);

/* Adds the keys of a file, whose name and line an error then has. */
int layers_add_file(struct policy *policy, const struct config_text *file, const char *layer,
                    struct error *err);

/* The names of the built-in profiles and the user's. */
void layers_profile_names(const struct places *places, struct strv *names);
