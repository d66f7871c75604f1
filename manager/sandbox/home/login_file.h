/* Converts between the text of a login file and its entries.
 *
 * The entries are a JSON object. Depending on the file's format in the profile, it has each member
 * of the file; or the whole file under LOGIN_WHOLE_FILE. The members of one of the format's
 * "groups" are entries of their own, named GROUP/NAME. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

enum {
    LOGIN_SIZE_MAX = 1 << 20,
    LOGIN_ENTRIES_MAX = 256
};

/* Returns NULL if the text is damaged. `format` may be NULL; `owner` is for login_cipher.h. */
cJSON *login_file_parse(const cJSON *format, const char *owner, const struct buf *text);

/* Appends the text. That is empty if there are no entries, and then there should be no file. */
void login_file_print(const cJSON *format, const char *owner, const cJSON *entries,
                      struct buf *text);

/* Whether two entries are the same. Either may be NULL. */
bool login_entries_equal(const cJSON *a, const cJSON *b);

/* Names an entry for the user. */
NEVER_NULL char *login_entry_title(const char *file, const char *name);
