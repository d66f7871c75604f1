/* Replaces secrets and personal data in output with [REDACTED], and truncates output at a limit.
 * window.h describes how they are found.
 *
 * A redactor or a filter that has nothing to do is NULL, and every function accepts that. */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "session/protocol/output_rules.h"

#include <stdbool.h>
#include <stdint.h>

#define REDACTED "[REDACTED]"

/* The rules as the payload of MSG_OUTPUT_RULES. */
NEVER_NULL cJSON *redact_rules_to_json(const struct redact_rules *rules);
void redact_rules_from_json(const cJSON *json, struct redact_rules *rules);

/* A redactor holds the tables that are built from the rules. Many streams can share one. */

struct redactor;

#define autoredactor CLEANUP(redactor_free)

/* Returns NULL if the rules ask for no redaction. */
struct redactor *redactor_new(const struct redact_rules *rules);
void redactor_free(struct redactor **redactor);

/* Whole texts */

void redact_bytes(struct redactor *redactor, const char *bytes, size_t len, struct buf *out);
NEVER_NULL char *redact_text(struct redactor *redactor, const char *text);

/* Appends one byte for each byte of the text: 1 if that is to be redacted, else 0. */
void redact_find(struct redactor *redactor, const char *bytes, size_t len, struct buf *marks);

/* Redacts a screen: rows of text with colours, and with the marks of session/protocol/screen.h. The
 * result has no marks. */
void redact_screen(struct redactor *redactor, const char *bytes, size_t len, struct buf *out);

/* Redacts every string in the tree, in place. A string is replaced as a whole if its key names a
 * secret, or if it follows a flag such as `--token` in an array. */
void redact_json(struct redactor *redactor, cJSON *json);

/* Streams. A filter's output is the same however its input is split. */

struct redact_filter;

/* A `max_output` of 0 is no limit. The filter keeps the redactor alive. Returns NULL if there is
 * neither a redactor nor a limit. */
struct redact_filter *redact_filter_new(struct redactor *redactor, uint64_t max_output);
void redact_filter_free(struct redact_filter **filter);

/* Says that the output goes to a terminal, so that the truncation marker is written with CR LF. */
void redact_filter_for_terminal(struct redact_filter *filter);

/* Appends what can be shown by now. Only what may be the start of a secret is held back. */
void redact_filter_feed(struct redact_filter *filter, const char *bytes, size_t len,
                        struct buf *out);

/* Whether anything is being held back. */
bool redact_filter_holds(const struct redact_filter *filter);

/* Appends what is being held back. If that turns out to be the start of a secret, the rest of the
 * secret is still redacted. */
void redact_filter_let_go(struct redact_filter *filter, struct buf *out);

/* Does the same, but only if what is held is the end of what the user has `typed`. A key's echo
 * then shows as soon as the key is pressed. */
void redact_filter_pass_echo(struct redact_filter *filter, const char *typed, size_t len,
                             struct buf *out);

/* Call this at the end of the stream. It appends what has been held back. */
void redact_filter_end(struct redact_filter *filter, struct buf *out);

/* Whether the output has been truncated. */
bool redact_filter_has_cut(const struct redact_filter *filter);
