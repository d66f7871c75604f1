/* A project's box.json, and whether the user has approved this very content at this path. */
#pragma once

#include "base/config_text.h"
#include "registry/places.h"

#define PROJECT_POLICY "box.json"

struct project_policy {
    struct config_text config; /* its `json` is NULL if the project has no box.json */
    char hash[65];             /* SHA-256, in hexadecimal */
    enum {
        TRUST_NONE,
        TRUST_OUTDATED,
        TRUST_GIVEN
    } trust;
};

int trust_read(const struct places *places, const char *project, struct project_policy *file,
               struct error *err);

/* Records a hash for the project, or with NULL forgets it. */
int trust_record(const struct places *places, const char *project, const char *hash,
                 struct error *err);
