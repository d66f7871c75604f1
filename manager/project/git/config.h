/* Git's configuration files: parsing them as git does, and changing single keys in their text.
 * config.c parses and queries, and config_edit.c changes a text. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

enum {
    GIT_CONFIG_MAX = 512 << 10, /* bytes in one file */
    GIT_ENTRIES_MAX = 8192
};

/* One `name = value`. The offsets count from the start of the text that was parsed. */
struct git_entry {
    char *key;     /* section.subsection.name; only the subsection keeps its case */
    char *value;   /* "true" where the file gives none */
    size_t header; /* the offset of its section's header */
    size_t start;  /* the offset of its indentation */
    size_t end;    /* the offset after its newline */
    bool dormant;  /* from an include whose condition does not hold */
};

/* The entries in the order in which git reads them. A key may occur more than once. */
struct git_config {
    struct git_entry *items;
    size_t count;
};

#define autogitconfig CLEANUP(git_config_free)

/* Adds the entries of a text. Returns false if git would refuse the text or it has too many
 * entries. Those before the fault are added even then. */
bool git_config_parse(const char *text, struct git_config *config);

/* Reads a file without following links. Returns 0, or -1 with errno: EINVAL if it holds a NUL. */
int git_config_read(int dir, const char *name, struct buf *text);

/* Adds an entry with copies of the key and the value. Its offsets are 0. */
void git_config_add(struct git_config *config, const char *key, const char *value, bool dormant);
void git_config_free(struct git_config *config);

/* Returns the value that git would use, which is the last that is not dormant, or NULL. */
const char *git_config_get(const struct git_config *config, const char *key);

/* Adds all values of a key in their order, dormant ones too. */
void git_config_values(const struct git_config *config, const char *key, struct strv *values);

/* Adds the keys whose values differ between two configurations, sorted. */
void git_config_changes(const struct git_config *a, const struct git_config *b, struct strv *keys);

/* Gives a key exactly these values in a text, which otherwise stays as it is. */
void git_config_set(struct buf *text, const char *key, const struct strv *values);

/* Appends a new section with one entry to a text. */
void git_config_append(struct buf *text, const char *key, const char *value);

/* Whether a key matches one of the shell patterns in a NULL-terminated list. A pattern must not
 * start with a wildcard. */
bool git_key_matches(const char *key, const char *const *patterns);

/* Returns a copy of the key's subsection, which is empty if it has none. */
NEVER_NULL char *git_key_subject(const char *key);
