/* Every box at a glance, for `box ls` and the menu. All text in here may be hostile. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"
#include "registry/registry.h"

#include <sys/types.h>

enum box_state {
    BOX_DAMAGED, /* see `problem` */
    BOX_STOPPED,
    BOX_EXITED, /* stopped, because the agent ended: see `exit_code` */
    /* From here on the box runs. */
    BOX_SILENT,   /* its supervisor did not answer in time */
    BOX_NO_AGENT, /* for jobs only */
    BOX_IDLE,
    BOX_WORKING,
    BOX_ATTENTION,
    BOX_ASKING, /* a question waits; unlike attention, no output can bring this about */
};

struct box_summary {
    char id[ID_LENGTH + 1];
    char *name;
    char *path;    /* "" if a damaged record does not tell */
    char *problem; /* or NULL */
    bool vanished; /* the project, or its .box, is gone */
    enum box_state state;
    int exit_code;     /* of the agent's last run, or -1 */
    const char *limit; /* the key of the limit that ended that run, or NULL */
    char *agent;       /* "" before the first start */
    char *title;       /* that the agent gave its terminal, or "" */
    bool home, x11;    /* of the running box, else as saved */
    char *modes;       /* for display, such as "home,x11"; "" for none */
    int64_t started;   /* seconds since 1970, while it runs */
    int64_t last_used; /* likewise; 0 for never */
    pid_t supervisor;  /* every process of a running box descends from it */
    unsigned viewers;  /* attached clients */
    cJSON *refusals;   /* the latest, oldest first, each with "host", "port" and "time"; or NULL */
    unsigned jobs;     /* running, beside the agent */
    uint64_t size;     /* bytes that `box rm` would free, as last measured */
    uint64_t sessions; /* stored conversations, likewise; project_measure gives fresh ones */
};

struct overview {
    struct box_summary *boxes; /* running ones first, then by last use */
    size_t count;
    cJSON *asks; /* every question that waits, oldest first: see session/asks.h */
};

#define autooverview CLEANUP(overview_free)

static inline bool box_is_running(const struct box_summary *box)
{
    return box->state >= BOX_SILENT;
}

/* Reads the registry and asks each running box, giving all of them half a second together. */
int overview_load(const struct places *places, struct overview *overview, struct error *err);
void overview_free(struct overview *overview);

/* "stopped", "exited 1", "working", "attention", ... */
NEVER_NULL char *overview_state_text(const struct box_summary *box);

/* Appends the agent's screen as lines, with SGR sequences if `color`; for a box whose agent has
 * ended, its last screen. Waits at most `timeout_ms`. */
int overview_screen(const struct places *places, const char *id, bool color, int timeout_ms,
                    struct buf *out, struct error *err);

/* The names of the agents that box knows, and those of them that are installed. */
void overview_agents(const struct places *places, struct strv *known, struct strv *installed);
