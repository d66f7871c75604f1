/* A project's box.json, and whether the user has approved exactly this content at this path. */
#pragma once

#include "base/config_text.h"
#include "registry/places.h"

#define PROJECT_POLICY "box.json"

enum {
    TRUST_HASH_SIZE = 65 /* a SHA-256 hash in hexadecimal, and a NUL */
};

enum trust_state {
    TRUST_NONE,     /* the user has not approved this project's file */
    TRUST_OUTDATED, /* the file has changed since the user approved it */
    TRUST_GIVEN,
};

struct project_policy {
    struct config_text config; /* its `json` is NULL if the project has no box.json */
    char hash[TRUST_HASH_SIZE];
    enum trust_state trust;
};

/* Reads the project's box.json and looks up its approval. A missing file is not an error. */
int trust_read(const struct places *places, const char *project, struct project_policy *file,
               struct error *err);

/* Records that the user approves the content with this hash. A NULL hash withdraws the approval. */
int trust_record(const struct places *places, const char *project, const char *hash,
                 struct error *err);
