/* The ledger of a project: which versions of its host-runs files the user has approved, and which
 * ones a box has left without approval. It is one file in the state directory (state.h). */
#pragma once

#include "project/store/catalog.h"

enum {
    LEDGER_VERSION = 1
};

/* The flags of an entry in `suspects`. These values are part of the stored format. */
enum suspect_flag {
    /* The file is no longer in this version. It becomes pending again if the version comes back, as
     * it does after `git stash pop`. A suspect without this flag is "pending". */
    SUSPECT_REVERTED = 1 << 0,

    /* It is not known what was at this path before. */
    SUSPECT_APPEARED = 1 << 1,

    /* This version has been in a report that a script may have discarded; or in a full one. */
    SUSPECT_MENTIONED = 1 << 2,
    SUSPECT_REPORTED = 1 << 3,

    /* An earlier version has been in a report, and this one has not. */
    SUSPECT_CHANGED_AGAIN = 1 << 4,
};

/* Unlike in a snapshot, an entry may be a special file, or lie below another that is a file. */
struct hostruns_ledger {
    struct catalog approved;
    struct catalog suspects; /* only path, mode, digest and flags; mode 0 is a deleted file */
};

/* What a ledger says about itself, which is quick to read. */
struct ledger_summary {
    char *project;
    size_t suspect_count;
    size_t pending_count;
};

#define autoledger CLEANUP(hostruns_ledger_free)
#define autoledgersummary CLEANUP(ledger_summary_free)

enum ledger_status {
    LEDGER_LOADED,
    LEDGER_MISSING,
    LEDGER_DAMAGED,
    LEDGER_NEWER,
};

/* Each fills its zeroed output only if it returns LEDGER_LOADED. */
enum ledger_status hostruns_ledger_load(int dir, struct hostruns_ledger *ledger);
enum ledger_status hostruns_ledger_summarize(int dir, struct ledger_summary *summary);

/* Replaces the file atomically, unless it would stay the same. Returns 1 if it has been written, 0
 * if there was no need, or -1. */
int hostruns_ledger_save(int dir, const char *project, const struct hostruns_ledger *ledger);

void hostruns_ledger_free(struct hostruns_ledger *ledger);
void ledger_summary_free(struct ledger_summary *summary);
