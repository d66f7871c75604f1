/* JSON as people write and save it: with a byte order mark, CRLF, comments, trailing commas, or
 * nothing at all. Whatever else is wrong gets a line and a cause. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

enum {
    CONFIG_SIZE_MAX = 1 << 20
};

struct config_text {
    char *name; /* for messages */
    cJSON *json;
    struct strv keys; /* of the outer object, as KEY=LINE */
};

#define autoconfig CLEANUP(config_text_free)

int config_text_parse(const char *name, const struct buf *bytes, struct config_text *config,
                      struct error *err);

/* For a file that the user controls. Returns 0, with `json` NULL, if there is none. */
int config_text_load(const char *path, struct config_text *config, struct error *err);

/* Puts the file, and the line of one of the outer keys, before an error. Returns -1. */
int config_text_blame(const struct config_text *config, const char *key, struct error *err);

void config_text_free(struct config_text *config);

/* Adds the NAME of each NAME.json in a folder of the user's configuration. */
void config_text_list(const char *config_folder, const char *folder, struct strv *names);
