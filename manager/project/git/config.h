/* Git's configuration files: reading them as git does, and changing single keys. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

enum {
    GIT_CONFIG_MAX = 512 << 10,
    GIT_ENTRIES_MAX = 8192
};

struct git_entry {
    char *key;         /* section.subsection.name; only the subsection keeps its case */
    char *value;       /* "true" where the file gives none */
    size_t header;     /* where its section starts in the text */
    size_t start, end; /* its own bytes, with the line's end */
    bool dormant;      /* from an include whose condition does not hold */
};

struct git_config {
    struct git_entry *items;
    size_t count;
};

#define autogitconfig CLEANUP(git_config_free)

/* Adds the entries of a text. False, with those before the fault added, if git would refuse it or
 * it has too many. */
bool git_config_parse(const char *text, struct git_config *config);

/* Reads a file without following links. Fails with EINVAL if it holds a NUL. */
int git_config_read(int dir, const char *name, struct buf *text);

void git_config_add(struct git_config *config, const char *key, const char *value, bool dormant);
void git_config_free(struct git_config *config);

/* The value that counts, or NULL; and all of them. */
const char *git_config_get(const struct git_config *config, const char *key);
void git_config_values(const struct git_config *config, const char *key, struct strv *values);

/* Adds the keys whose values differ between two configurations, sorted. */
void git_config_changes(const struct git_config *a, const struct git_config *b, struct strv *keys);

/* Gives a key exactly these values in a text, which otherwise stays as it is. */
void git_config_set(struct buf *text, const char *key, const struct strv *values);
void git_config_append(struct buf *text, const char *key, const char *value);

/* Whether a key matches one of the shell patterns in a list that NULL ends. */
bool git_key_matches(const char *key, const char *const *patterns);

/* The subsection, which may be empty. */
NEVER_NULL char *git_key_subject(const char *key);
