/* A plan: everything that makes up one sandbox. Making one reads the host and changes nothing. */
#pragma once

#include "sandbox/plan/layers.h"
#include "sandbox/policy/inside.h"

#define WHY_GIT "the host's git" /* of the mounts that protect it */

enum {
    PLAN_MOUNTS_MAX = 8000
};

enum mount_kind {
    MOUNT_BIND,
    MOUNT_DEVICE, /* a bind that may hold devices */
    MOUNT_TMPFS,
    MOUNT_DIR,
    MOUNT_LINK,      /* `source` is its text */
    MOUNT_LINK_OVER, /* a link mounted over an existing file */
    MOUNT_DATA,      /* a read-only file; `source` is its content */
    MOUNT_FILE,      /* likewise, but a plain file in a tmpfs of the box's own */
    MOUNT_PROC,
    MOUNT_DEV,
    MOUNT_MASK_FILE,
    MOUNT_MASK_DIR,
    MOUNT_STAND_IN, /* data that masks a file */
};

struct mount {
    enum mount_kind kind;
    char *source;
    size_t source_len; /* of data; 0: up to its NUL */
    char *target;
    char *why; /* for people: the rule or reason behind it */
    unsigned mode;
    bool writable;
    bool optional; /* the source may vanish before the start */
    bool own;      /* box's own state, which no deny rule is about */
};

struct plan {
    const struct backend *backend; /* that has made it: see sandbox/backend/backend.h */
    struct mount *mounts;          /* finally in the order to mount them */
    size_t count;
    struct strv env;      /* what the box sets, whatever the caller's environment */
    struct strv withheld; /* the caller's variables that hold a secret's value */
    struct strv sockets;  /* where sockets that the host made may be used */
    struct strv notices;
    struct strv shared;  /* NAME=PATH: the agent's host folders, and where they are inside */
    struct strv denials; /* each denied host path, followed by its rule */
    const char *project; /* as in the input */
    char *work;          /* where jobs find the project */
    char *program;       /* the agent inside, or NULL if it is not installed */
    char *login;         /* the host folder that holds its login, or NULL */
    char *hostname;      /* NULL keeps the host's */
    cJSON *git;          /* orders for git/guard.h, or NULL */
    bool network;        /* the host's */
    bool filtered;
    bool has_proxy;
    bool nested;
};

#define autoplan CLEANUP(plan_free)

/* Adds the mounts and the environment of a confined box to a plan that backend_make_plan has begun.
 */
int plan_lay_out(const struct layers_input *input, const struct layers *layers, struct plan *plan,
                 struct error *err);
void plan_free(struct plan *plan);

/* Whether the mount's `source` is content, which the helper reads from a descriptor. */
bool plan_is_data(const struct mount *mount);

/* Copies the mount and its strings. The result lasts until the next plan_add. */
struct mount *plan_add(struct plan *plan, struct mount mount);

void plan_remove(struct plan *plan, size_t index);

/* The mount that decides what is at a path inside, or NULL for the empty root. */
struct mount *plan_find(const struct plan *plan, const char *inside);

/* The host path that shows at a path inside, or NULL. */
char *plan_host_path(const struct plan *plan, const char *inside);

/* Puts each mount after those that it lies in. */
void plan_sort(struct plan *plan);

/* The helper's options. The content of each data mount is read from a descriptor: they are
 * numbered from `first_data_fd`, in the order of the mounts. */
void plan_helper_args(const struct plan *plan, int first_data_fd, struct strv *args);

bool sealed_is_planned(const struct plan *plan);
