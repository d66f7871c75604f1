/* What shapes.c shares with the matchers in shapes_keys.c and shapes_pii.c. */
#pragma once

#include "base/json.h"
#include "session/redact/shapes.h"

enum matcher {
    MATCH_PREFIX,
    MATCH_ASSIGNMENT,
    MATCH_URL,
    MATCH_EMAIL,
    MATCH_NUMBER,
    MATCH_PHONE,
    MATCH_IBAN,
    MATCH_COUNT
};

enum {
    FORM_MAX = 24 /* digits in a form; there can be 32 forms */
};

struct prefix {
    const char *text;
    enum run run;
    int min;      /* bytes after it */
    bool stays;   /* only what follows is secret */
    bool in_text; /* plain words may follow it too, and are no key */
    bool has_dot;
};

struct number_form {
    const char *text; /* # is a digit */
    bool (*check)(const char *digits, int count);
};

struct shapes {
    cJSON *data;
    bool secrets, pii;
    uint8_t wakes[PAIRS]; /* a bit for each matcher that can start with these two bytes */
    uint8_t may_wake[256];
    /* Likewise, by the byte before a place, by the third before, and by the two before. */
    uint8_t after_last[256], after_third[256], escape_last[256], escape_second[256];
    uint16_t runs[256]; /* a bit for each run that the byte can be in */
    struct prefix *prefixes;
    struct number_form *forms;
    size_t prefix_count, form_count;
    struct strv names, literals, schemes, labels, file_types;
    uint32_t name_ends[32], label_ends[32];
    uint32_t forms_with[FORM_MAX + 1]; /* a bit for each form that starts with so many digits */
};

/* A matcher sets `from` as soon as it knows it: if it then starves, output is held from there. */
struct match {
    int64_t from, to;
    enum run run; /* that goes on from `to` */
};

typedef bool shapes_matcher(const struct shapes *shapes, struct window *window, int64_t at,
                            struct match *match);

static inline bool shapes_in_run(const struct shapes *shapes, enum run run, uint8_t c)
{
    return shapes->runs[c] >> run & 1;
}

/* `second` NULL: any byte. */
void shapes_wake(struct shapes *shapes, enum matcher matcher, uint8_t first, const char *second);

/* Whether an escape ends just before `at`: a colour, a \n in a string, or %20. */
bool shapes_after_escape(const uint8_t *at);

static inline bool shapes_starts_word(const uint8_t *at)
{
    return !is_alnum(at[-1]) || shapes_after_escape(at);
}

/* A quick test that spares most searches of a list: the low bits of its words' last two bytes. */
static inline bool shapes_may_end(const uint32_t ends[32], const uint8_t *end)
{
    return ends[end[-1] & 31] >> (end[-2] & 31) & 1;
}

void shapes_note_ends(uint32_t ends[32], const struct strv *list);

/* Lists hold lower case and `_`; the text may have either case and `-`. */
bool shapes_ends_with(const struct strv *list, const uint8_t *end);
bool shapes_is_listed(const struct strv *list, const uint8_t *word, int64_t len);

void shapes_load_keys(struct shapes *shapes);
shapes_matcher shapes_prefix, shapes_assignment, shapes_url;

void shapes_load_pii(struct shapes *shapes);
shapes_matcher shapes_email, shapes_number, shapes_phone, shapes_iban;

/* Where an e-mail address would start that had its @ at this place. */
int64_t shapes_mailbox_start(const struct window *window, int64_t at);
