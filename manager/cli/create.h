/* The parts of `box create`. */
#pragma once

#include "cli/cli.h"
#include "project/manifest/build.h"

/* cmd_config.c: replaces the saved keys that `given` has, and removes the key `unset` unless that
 * is NULL. */
int config_save(struct cli *cli, const char *id, const struct policy *given, const char *unset);

/* create_unpack.c: the `run` of a build, whose `data` is the struct cli. */
int create_run_unpack(void *data, const char *project, const struct policy *policy,
                      const struct strv *argv, struct foreground_result *result, struct error *err);

/* create_seed.c: writes what --from names into the empty draft of a build. */
int create_seed(struct cli *cli, const struct build *build, struct strv *notices);
