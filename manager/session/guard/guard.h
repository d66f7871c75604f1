/* The one check that every call passes, from the command line, MCP or the SDK: tenant, command
 * lists, rate limit and approval. It logs the request and the decision. See docs/guards.md. */
#pragma once

#include "sandbox/plan/layers.h"
#include "session/client/client.h"

#define GUARD_APPROVER "policy" /* in the log, where no person has decided */

struct guard_call {
    /* Its `flags` are the call's, and can only tighten the guards. */
    struct layers_input box;

    const char *tool;  /* "exec", "fs.read", "run_code", ...: see profiles/risks.json */
    const char *actor; /* NULL: "cli" */

    /* All the rest is optional. */
    const struct strv *command; /* the program that is asked for, and its arguments */
    const char *script;         /* or a command line, for which box itself supplies the shell */
    const cJSON *arguments;     /* all else that gives the call its meaning, as an object */
    bool reads_input;           /* `input_fd` belongs to the call, so a question shows it */
    int input_fd;               /* 0 is standard input */
    bool has_users_flags;       /* they are a server's, and not chosen by whoever makes the call */

    /* Tells the caller that the call has begun to wait. */
    void (*announce)(void *data, const cJSON *question);
    void *announce_data;

    /* Readable once the caller no longer wants an answer. With 0, a signal ends the wait. */
    int cancel_fd;

    const struct layers *loaded; /* what layers_load has made of `box`, to save doing it again */
    struct client *client;       /* unconnected; may be left connected, for start_box */
    struct policy *tightened;    /* gets the box's redact, redact_pii and max_output added */
};

/* Returns 0 if the call may go ahead, which can take until ask_timeout. Call it before the box is
 * started. It keeps no state in the process, so threads may call it at once. A refusal has the
 * kind ERROR_REFUSED or ERROR_RATE_LIMITED. */
int guard_check(const struct guard_call *call, struct error *err);
