/* Compares a look at the project with its ledger: lists what is pending, and updates the ledger. */
#pragma once

#include "project/hostruns/ledger.h"
#include "project/hostruns/look.h"

enum hostruns_finding_kind {
    FINDING_NEW,

    /* The host did not run this path before, or box could not see it. So it is not known whether
     * the file was there, and what it held. */
    FINDING_APPEARED,

    FINDING_CHANGED,
    FINDING_DELETED,

    /* A directory can no longer be searched, and so may hide host-runs files. */
    FINDING_UNSEARCHABLE,
};

struct hostruns_finding {
    enum hostruns_finding_kind kind;
    const char *path;
    const char *why;            /* why the host runs it */
    const struct entry *before; /* the approved version, or NULL if there is none */
    const struct entry *now;    /* NULL for FINDING_DELETED */
    uint32_t flags;             /* enum suspect_flag, as they were before this check */
};

/* The findings point into the ledger, the look and the list, which must outlive them. */
struct hostruns_findings {
    struct hostruns_finding *items;
    size_t count;
};

/* Who may have written to the project since the ledger was last updated. */
enum hostruns_writer {
    WRITER_USER, /* only the user: a change is approved, unless its file is pending */
    WRITER_BOX,  /* a box too */

    /* Likewise, and the approved files are incomplete: one that they lack need not be new. */
    WRITER_UNKNOWN,
};

/* Fills in `findings`, and makes them the ledger's pending suspects. Unless a box is still running,
 * every other file of the look becomes approved as it is. */
void hostruns_compare(const struct hostruns_list *list, enum hostruns_writer writer,
                      const struct hostruns_look *now, struct hostruns_ledger *ledger,
                      struct hostruns_findings *findings);

/* Returns true if a path is in only one of two catalogs, or has another mode or digest. */
bool hostruns_differs_at(const struct catalog *first, const struct catalog *second,
                         const char *path);

/* The version that a finding is about, in the form of a suspect without flags. */
struct entry hostruns_finding_version(const struct hostruns_finding *finding);

/* Returns true if `known`, which may be NULL, is that version. */
bool hostruns_finding_is_version(const struct hostruns_finding *finding, const struct entry *known);

void hostruns_findings_free(struct hostruns_findings *findings);
