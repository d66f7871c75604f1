/* An agent's profile: how to find it, what it needs, and how to start it. */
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

/* Every agent's name, in order of preference; the shell comes last. */
void agent_names(const struct places *places, struct strv *names);

/* The agent's program as the user's PATH finds it, or NULL. */
char *agent_find(const struct agent *agent, const struct places *places);

/* An executable file in one of the absolute folders of the user's PATH, or NULL. */
char *agent_search_path(const char *name);

/* Where the agent keeps its settings on the host, or NULL. */
char *agent_host_folder(const struct agent *agent, const struct places *places);

struct agent_call {
    const char *program; /* inside the box */
    const char *prompt;  /* NULL: interactive */
    bool piped_input;
    const char *session_id;
    const struct strv *args; /* the user's own, after -- */
};

int agent_command(const struct agent *agent, const struct agent_call *call, struct strv *argv,
                  struct error *err);
