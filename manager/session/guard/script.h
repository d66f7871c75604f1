/* The commands that a call would run, as far as its words tell: those in `sh -c LINE` and behind
 * `env` and the like too. It expands nothing, so it finds slips and not what is meant to hide. */
#pragma once

#include "base/json.h"

enum {
    SCRIPT_COMMANDS_MAX = 1024,
    SCRIPT_DEPTH_MAX = 8
};

struct script_command {
    struct strv words; /* never empty */
    bool is_piped;     /* it reads from the one before */
};

struct script {
    const cJSON *lists; /* profiles/risks.json */
    struct script_command *commands;
    size_t count;
    bool does_more;    /* than run these words: it expands, assigns or redirects */
    bool has_patterns; /* that the shell replaces by names of files */
    bool is_cut;       /* at one of the caps */
};

#define autoscript CLEANUP(script_free)

void script_add_words(struct script *script, const struct strv *words);
void script_add_line(struct script *script, const char *line);
void script_free(struct script *script);

/* Whether one of a JSON list of shell patterns, which may be NULL, matches. */
bool script_is_listed(const cJSON *patterns, const char *word);
