/* The list of files that the host runs unasked: profiles/host-runs.json, and the user's own. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

#include <limits.h>

/* One path of the list. It holds in every folder of a project. */
struct hazard_rule {
    char *first;      /* the glob's first part */
    const char *rest; /* the others, or "" */
    const char *why;
    const cJSON *containing; /* or NULL: the file counts only with one of these texts in it */
    bool in_packages, removal;
    const struct hazard_rule *next; /* with the same first byte */
};

struct hazard_list {
    cJSON *json;
    struct hazard_rule *rules;
    size_t count;
    const struct hazard_rule *by_byte[UCHAR_MAX + 1]; /* 0: those that start with a wildcard */
    struct strv packages, hook_names;
    struct strv hooks_paths; /* core.hooksPath in the user's own git settings */
};

#define autohazardlist CLEANUP(hazard_list_free)

int hazard_list_load(const struct places *places, struct hazard_list *list, struct error *err);

/* From the `json` of a list that was loaded. Takes it over. */
void hazard_list_adopt(cJSON *json, struct hazard_list *list);

/* The rules that start with a name, one after the other. `after` is NULL at first. */
const struct hazard_rule *hazard_list_match(const struct hazard_list *list, const char *name,
                                            const struct hazard_rule *after);

/* Why it matters that this file is gone, or NULL. */
const char *hazard_list_removal(const struct hazard_list *list, const char *path);

/* Whether a search has to start at an entry of this name: for a rule, or for a repository. */
bool hazard_list_is_anchor(const struct hazard_list *list, const char *name);

void hazard_list_free(struct hazard_list *list);
