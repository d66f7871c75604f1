/* The list of files that the host runs unasked: profiles/host-runs.json, and the user's own. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

#include <limits.h>

/* One path of the list. It holds in every folder of a project. */
struct hostruns_rule {
    char *first;      /* the glob's first part */
    const char *rest; /* the others, or "" */
    const char *why;
    const cJSON *containing; /* or NULL: the file counts only with one of these texts in it */
    bool in_packages, removal;
    const struct hostruns_rule *next; /* with the same first byte */
};

struct hostruns_list {
    cJSON *json;
    struct hostruns_rule *rules;
    size_t count;
    const struct hostruns_rule *by_byte[UCHAR_MAX + 1]; /* 0: those that start with a wildcard */
    struct strv packages, hook_names;
    struct strv hooks_paths; /* core.hooksPath in the user's own git settings */
};

#define autohostrunslist CLEANUP(hostruns_list_free)

int hostruns_list_load(const struct places *places, struct hostruns_list *list, struct error *err);

/* From the `json` of a list that was loaded. Takes it over. */
void hostruns_list_adopt(cJSON *json, struct hostruns_list *list);

/* The rules that start with a name, one after the other. `after` is NULL at first. */
const struct hostruns_rule *hostruns_list_match(const struct hostruns_list *list, const char *name,
                                                const struct hostruns_rule *after);

/* Why it matters that this file is gone, or NULL. */
const char *hostruns_list_removal(const struct hostruns_list *list, const char *path);

/* Whether a search has to start at an entry of this name: for a rule, or for a repository. */
bool hostruns_list_is_anchor(const struct hostruns_list *list, const char *name);

void hostruns_list_free(struct hostruns_list *list);
