/* The state behind plan_lay_out, shared by the files that each contribute one part of a plan.
 *
 * They collect grants (host paths to show) and covers (host paths to hide or protect);
 * grants_apply and covers_apply then turn those into mounts. */
#pragma once

#include "sandbox/plan/plan.h"
#include "sandbox/plan/secrets.h"

enum grant_kind {
    GRANT_SYSTEM,  /* /usr and the like */
    GRANT_IMPLIED, /* needed by something else; left out where it cannot or must not be shown */
    GRANT_NAMED,   /* the user asked for it: a failure is an error, and it may be a secret */
    GRANT_PROJECT, /* always one mount, so what it hides is only masked */
};

struct grant {
    enum grant_kind kind;
    char *source; /* without links */
    char *target;
    char *why;
    bool writable;
    bool exact; /* read-only means read-only, even where the place is writable already */
};

enum cover_kind {
    COVER_HIDE,
    COVER_READ_ONLY,
    COVER_PIN,  /* stays writable, but cannot be renamed or removed */
    COVER_LINK, /* a file gives way to a link with the text `link` */
    COVER_TEXT, /* a file gives way to a read-only one that holds `link` */
};

struct cover {
    enum cover_kind kind;
    char *path; /* on the host, without links */
    char *why;
    char *link;
    bool absolute; /* also takes whole mounts from at or below it, even named ones */
    bool own;      /* is about box's own mounts, such as the home, and no others */
};

struct builder {
    const struct places *places;
    const struct policy *policy;
    const struct record *record; /* NULL for a throw-away box */
    const char *project;         /* NULL for an empty /work */
    struct plan *plan;
    cJSON *system;        /* profiles/system.json */
    struct strv public;   /* the system's folders */
    struct strv projects; /* this and all registered ones: places that some box can write to */
    struct secrets secrets;
    struct strv denied;  /* deny_read, resolved */
    struct strv missing; /* denied paths that do not exist, each followed by its rule */
    struct strv holes;   /* host paths to leave out, to make room for a mount point */
    struct strv links;   /* host links to repeat inside */
    struct strv path;    /* host folders for the box's PATH, beside the user's own */
    struct grant *grants;
    size_t grant_count;
    size_t fixed_count; /* how many of the plan's first mounts come from no grant */
    struct cover *covers;
    size_t cover_count;
};

/* grants.c */

void grants_add(struct builder *builder, struct grant grant);

/* Resolves a host path, and notes its links if `mirror`. NULL if it is missing, or goes through a
 * link that a box could have planted. */
char *grants_resolve(struct builder *builder, const char *path, bool mirror, struct error *err);

/* Where a host path shows inside: at its own place, unless that is taken. */
NEVER_NULL char *grants_place(const struct builder *builder, const char *path);

/* Shows a host path read-only as an implied grant, with the links that lead to it. Returns
 * whether it will be there. */
bool grants_imply(struct builder *builder, const char *path, const char *why);

/* The grants that the policy names. */
int grants_from_policy(struct builder *builder, struct error *err);

/* view.c */
int grants_apply(struct builder *builder, struct error *err);

/* covers.c */
void covers_add(struct builder *builder, struct cover cover);
int covers_apply(struct builder *builder, struct error *err);

/* deny.c: deny_read and deny_write, as covers. */
int deny_from_policy(struct builder *builder, struct error *err);
int deny_report_missing(struct builder *builder, struct error *err);

/* programs.c: shows a program with all that it needs to run, and returns its path inside. */
char *programs_show(struct builder *builder, const char *path, const char *why);

/* tools.c. tools_add returns the user's shell inside, or NULL. */
char *tools_add(struct builder *builder);
void tools_set_path(struct builder *builder);

/* agent_mounts.c */
void agent_mounts_hide_logins(struct builder *builder);
void agent_mounts_add(struct builder *builder, const struct agent *agent);

void sealed_mounts_add(struct builder *builder, const struct agent *agent, struct strv *hosts);

/* other_agents.c: after agent_mounts_add. */
void other_agents_hide(struct builder *builder);

/* desktop.c */
void desktop_add(struct builder *builder);

/* identity.c: the user and the host name. */
void identity_add(struct builder *builder, const char *shell);
void identity_replace(struct builder *builder, const char *file, const char *text);

/* filtered.c. filtered_add comes after the grants, as it covers files that they show. */
int filtered_hide_sources(struct builder *builder, struct error *err);
void filtered_add(struct builder *builder);

/* isolation_level.c */
void isolation_allow_all(struct builder *builder);
