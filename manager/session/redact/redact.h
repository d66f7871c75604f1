/* Takes secrets and personal data out of output, and cuts it at a limit.
 *
 * Every function takes NULL for a redactor or a filter that has nothing to do. */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "session/protocol/output_rules.h"

#include <stdbool.h>
#include <stdint.h>

#define REDACTED "[REDACTED]"

/* As MSG_OUTPUT_RULES has them. */
NEVER_NULL cJSON *redact_rules_to_json(const struct redact_rules *rules);
void redact_rules_from_json(const cJSON *json, struct redact_rules *rules);

/* Rules, made ready for use. */
struct redactor;

#define autoredactor CLEANUP(redactor_free)

/* NULL if the rules ask for nothing. */
struct redactor *redactor_new(const struct redact_rules *rules);
void redactor_free(struct redactor **redactor);

/* One whole text. */
void redact_bytes(struct redactor *redactor, const char *bytes, size_t len, struct buf *out);
NEVER_NULL char *redact_text(struct redactor *redactor, const char *text);

/* Appends a byte for each of the text's: 1 if it is to be redacted, else 0. */
void redact_find(struct redactor *redactor, const char *bytes, size_t len, struct buf *marks);

/* screen.c: rows of text with colours and the marks of protocol/screen.h, which are taken out. */
void redact_screen(struct redactor *redactor, const char *bytes, size_t len, struct buf *out);

/* Every string in the tree, in place. In an array, a word after one like `--token` goes too. */
void redact_json(struct redactor *redactor, cJSON *json);

/* One stream. However the input is split, the output is the same. */
struct redact_filter;

/* `max_output` 0 is no limit. The filter keeps the redactor alive. NULL if there is neither. */
struct redact_filter *redact_filter_new(struct redactor *redactor, uint64_t max_output);

/* Appends what can be shown by now. Only what may be the start of a secret is held back. */
void redact_filter_feed(struct redact_filter *filter, const char *bytes, size_t len,
                        struct buf *out);

/* Has the marker of a cut written with CR LF. */
void redact_filter_for_terminal(struct redact_filter *filter);

/* Lets go of what is held if it is the end of `typed`, so that a key shows as it is pressed. Should
 * it turn out to start a secret, the rest is still redacted. */
void redact_filter_pass_echo(struct redact_filter *filter, const char *typed, size_t len,
                             struct buf *out);

/* Whether anything is held back; and letting go of it in the same way, whatever it is. */
bool redact_filter_holds(const struct redact_filter *filter);
void redact_filter_let_go(struct redact_filter *filter, struct buf *out);

/* At the end of the stream: appends what was held back. */
void redact_filter_end(struct redact_filter *filter, struct buf *out);

bool redact_filter_has_cut(const struct redact_filter *filter);
void redact_filter_free(struct redact_filter **filter);
