/* Gives a new workspace the files of a snapshot, for `box create --from`. */
#pragma once

#include "ops/boxes/create.h"
#include "project/manifest/build.h"

/* Writes what `request->from` names into the empty draft of a build. */
int create_seed_draft(const struct op_context *op, const struct create_request *request,
                      const struct build *build, struct strv *notices, struct error *err);
