/* An agent's profile: how to find it, what it needs, and how to start it. box-agent(5)
 * describes the keys. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

struct agent {
    char *name;
    cJSON *json;
};

#define autoagent CLEANUP(agent_free)

int agent_load(const struct places *places, const char *name, struct agent *agent,
               struct error *err);
void agent_free(struct agent *agent);

/* Lays `over` on `base`: objects merge, null removes a key, and other values replace. */
void agent_merge(cJSON *base, const cJSON *over);

/* The agents' names, in order of preference: built-in ones, the user's, and last the shell. */
void agent_names(const struct places *places, struct strv *names);

/* The agent's program as the user's PATH finds it, or NULL. */
char *agent_find(const struct agent *agent, const struct places *places);

/* An executable file in one of the absolute folders of the user's PATH, or NULL. */
char *agent_search_path(const char *name);

/* The first of the host paths under `key` whose variable is set, or NULL. */
char *agent_host_path(const cJSON *object, const char *key, const struct places *places);

/* Where the agent keeps its settings, and its login, on the host; or NULL. */
char *agent_host_folder(const struct agent *agent, const struct places *places);
char *agent_host_login(const struct agent *agent, const struct places *places);

struct agent_call {
    const char *program; /* inside the box */
    const char *prompt;  /* NULL: interactive */
    bool piped_input;
    const char *session_id;
    const struct strv *args; /* the user's own, after -- */
    const char *project;     /* on the host */
    const char *briefing;    /* what the box allows, or NULL */
    bool sealed;             /* and so has a history of its own */
    bool confined;           /* there is a box around it */
};

/* agent_command.c */
int agent_command(const struct agent *agent, const struct agent_call *call, struct strv *argv,
                  struct error *err);
