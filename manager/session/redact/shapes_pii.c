/* E-mail addresses, and phone, card, account and id numbers. */
#include "session/redact/shapes_parts.h"

#include "base/text.h"

#include <stdlib.h>

#define DIGITS "0123456789"

enum {
    MAILBOX_MAX = 64,
    DOMAIN_MAX = 255,
    SHORT_ADDRESS = 12,
    LABELLED_MIN = 7,
    PHONE_MIN = 9,
    PHONE_UNBROKEN_MIN = 11,
    PHONE_MAX = 15,
    LABEL_GAP_MAX = 5
};

static int number_at(const char *digits, int count)
{
    int number = 0;
    while (count--)
        number = number * 10 + (*digits++ - '0');
    return number;
}

/* One number in ten passes Luhn's test, so the issuer and the length must fit too. */
static bool is_card(const char *digits, int count)
{
    int sum = 0, issuer = number_at(digits, 2);
    for (int i = 0; i < count; i++) {
        int digit = (digits[count - 1 - i] - '0') << (i & 1);
        sum += digit > 9 ? digit - 9 : digit;
    }
    if (sum % 10)
        return false;
    if (count < 16)
        return count == 15 ? issuer == 34 || issuer == 37
                           : issuer == 30 || issuer == 36 || issuer == 38;
    return (issuer >= 22 && issuer <= 27) || issuer == 35 || (issuer >= 40 && issuer <= 55) ||
           issuer == 60 || issuer == 62 || issuer == 64 || issuer == 65;
}

static bool is_ssn(const char *digits, int count)
{
    (void)count;
    int area = number_at(digits, 3);
    return area && area != 666 && number_at(digits + 3, 2) && number_at(digits + 5, 4);
}

/* China's: a region, a date of birth, a serial number, and ISO 7064's MOD 11-2. */
static bool is_resident_id(const char *digits, int count)
{
    int sum = 0, century = number_at(digits + 6, 2), month = number_at(digits + 10, 2);
    for (int i = 0; i < 17; i++)
        sum = (sum + digits[i] - '0') * 2 % 11;
    return (sum + (count == 18 ? digits[17] - '0' : 10)) % 11 == 1 &&
           (century == 19 || century == 20) && month >= 1 && month <= 12 &&
           number_at(digits + 12, 2) <= 31;
}

static void load_form(struct shapes *shapes, const cJSON *item)
{
    static const struct {
        const char *name;
        bool (*check)(const char *digits, int count);
    } checks[] = {{"card", is_card}, {"ssn", is_ssn}, {"resident_id", is_resident_id}};
    struct number_form form = {item->string, NULL};
    shapes->forms_with[strspn(form.text, DIGITS "#")] |= 1u << shapes->form_count;
    for (size_t i = 0; i < COUNT(checks); i++)
        if (text_is(item->valuestring, checks[i].name))
            form.check = checks[i].check;
    shapes->forms = xresize(shapes->forms, shapes->form_count + 1, sizeof(form));
    shapes->forms[shapes->form_count++] = form;
}

void shapes_load_pii(struct shapes *shapes)
{
    const cJSON *forms = json_get(shapes->data, "numbers"), *item;
    const cJSON *countries = json_get(shapes->data, "iban");
    cJSON_ArrayForEach (item, forms)
        load_form(shapes, item);
    cJSON_ArrayForEach (item, countries)
        shapes_wake(shapes, MATCH_IBAN, (uint8_t)item->string[0], item->string + 1);
    json_strings(shapes->data, "number_labels", &shapes->labels);
    json_strings(shapes->data, "file_types", &shapes->file_types);
    shapes_note_ends(shapes->label_ends, &shapes->labels);
    for (const char *first = DIGITS "(+"; *first; first++)
        shapes_wake(shapes, MATCH_NUMBER, (uint8_t)*first, DIGITS " -");
    shapes_wake(shapes, MATCH_PHONE, '+', DIGITS);
    shapes_wake(shapes, MATCH_EMAIL, '@', NULL);
}

int64_t shapes_mailbox_start(const struct window *window, int64_t at)
{
    const uint8_t *end = window_at(window, at), *start = end;
    while ((is_alnum(start[-1]) || is_one_of(start[-1], "._+-")) && !shapes_after_escape(start) &&
           !(start[-1] == '.' && start[-2] == '.'))
        if (end - --start > MAILBOX_MAX)
            return at;
    while (start < end && !is_alnum(*start) && *start != '_')
        start++;
    return at - (end - start);
}

static bool is_text(uint8_t c)
{
    return (c >= ' ' && c < 0x7f) || is_one_of(c, "\t\r\n\033");
}

bool shapes_email(const struct shapes *shapes, struct window *window, int64_t at,
                  struct match *match)
{
    int64_t from = shapes_mailbox_start(window, at), end = at + 1, last = 0;
    if (from == at)
        return false;
    match->from = from;
    for (; end < at + DOMAIN_MAX; end++) {
        uint8_t c = window_peek(window, end);
        if (!is_alnum(c) && !(end > at + 1 && is_one_of(c, ".-") &&
                              (is_alnum(window_peek(window, end + 1)) ||
                               (c == '-' && window_peek(window, end + 1) == '-'))))
            break;
        last = c == '.' ? end + 1 : last;
    }
    match->to = end;
    if (!last || end - last < 2)
        return false;
    const uint8_t *top = window_at(window, last), *mailbox = window_at(window, from);
    for (int64_t i = 0; i < end - last; i++)
        if (!is_letter(top[i]) || is_upper(top[i]) != is_upper(*top))
            return false;
    uint8_t next = window_peek(window, end);
    /* Binary data has short look-alikes by chance. */
    if (end - from < SHORT_ADDRESS &&
        !(is_text(mailbox[-1]) && (is_text(next) || end >= window->end)))
        return false;
    return next != '(' && next != '_' && !(at - from == 3 && memcmp(mailbox, "git", 3) == 0) &&
           !shapes_is_listed(&shapes->file_types, top, end - last);
}

/* Not a piece of a version, a fraction, a UUID or a name. */
static bool starts_number(const uint8_t *at)
{
    return shapes_starts_word(at) && at[-1] != '_' &&
           !((at[-1] == '.' || at[-1] == '-') && is_alnum(at[-2]) && !is_one_of(*at, "(+"));
}

static bool ends_number(struct window *window, int64_t at)
{
    uint8_t c = window_peek(window, at);
    return !is_alnum(c) && c != '_' &&
           !((c == '.' || c == '-') && is_alnum(window_peek(window, at + 1)));
}

static bool has_form(const struct number_form *form, struct window *window, int64_t at)
{
    char digits[FORM_MAX] = {0};
    int count = 0;
    for (const char *wanted = form->text; *wanted; wanted++) {
        uint8_t c = window_peek(window, at++);
        if (*wanted == '#' ? !is_digit(c) : to_lower(c) != (uint8_t)*wanted)
            return false;
        if (is_digit(c) && count < FORM_MAX)
            digits[count++] = (char)c;
    }
    return ends_number(window, at) && (!form->check || form->check(digits, count));
}

struct groups {
    int64_t end;
    int digits, first; /* in all, and in the first group */
};

/* Groups of digits as people write them, as many as fit into a phone number. */
static struct groups read_groups(struct window *window, int64_t at)
{
    struct groups groups = {.end = at};
    for (int digits = 0;;) {
        int64_t gap = at;
        while (at < gap + 2 && is_one_of(window_peek(window, at), at > gap ? " (" : " -()") &&
               !(at > gap && window_has(window, gap, "  ")))
            at++;
        int before = digits;
        for (; digits <= PHONE_MAX && is_digit(window_peek(window, at)); at++)
            digits++;
        if (digits == before || digits > PHONE_MAX)
            return groups;
        groups = (struct groups){at, digits, before ? groups.first : digits};
    }
}

static bool is_labelled(const struct shapes *shapes, const uint8_t *at)
{
    const uint8_t *end = at;
    while (end > at - LABEL_GAP_MAX && is_one_of(end[-1], " :=\"'#."))
        end--;
    return shapes_may_end(shapes->label_ends, end) && shapes_ends_with(&shapes->labels, end);
}

bool shapes_number(const struct shapes *shapes, struct window *window, int64_t at,
                   struct match *match)
{
    const uint8_t *text = window_at(window, at);
    if ((is_digit(text[-1]) && text[-3] != '%') || !starts_number(text))
        return false;
    int leading = 0;
    match->from = at;
    while (leading < FORM_MAX && is_digit(window_peek(window, at + leading)))
        leading++;
    for (uint32_t left = shapes->forms_with[leading]; left; left &= left - 1) {
        const struct number_form *form = &shapes->forms[__builtin_ctz(left)];
        if (has_form(form, window, at)) {
            match->to = at + (int64_t)strlen(form->text);
            return true;
        }
    }
    if (!is_labelled(shapes, text))
        return false;
    struct groups groups = read_groups(window, at + (*text == '+'));
    match->to = groups.end;
    return groups.digits >= LABELLED_MIN && ends_number(window, groups.end);
}

bool shapes_phone(const struct shapes *shapes, struct window *window, int64_t at,
                  struct match *match)
{
    uint8_t first = shapes_starts_word(window_at(window, at)) ? window_peek(window, at + 1) : '0';
    (void)shapes;
    if (first == '0')
        return false;
    match->from = at;
    if (!is_digit(first))
        return false;
    struct groups groups = read_groups(window, at + 1);
    match->to = groups.end;
    /* A country's code has up to three digits, unlike the year in a diff's added line. */
    bool fits = groups.first == groups.digits ? groups.digits >= PHONE_UNBROKEN_MIN
                                              : groups.first <= 3 && groups.digits >= PHONE_MIN;
    return fits && ends_number(window, groups.end);
}

static int mod97(int rest, uint8_t c)
{
    return (is_digit(c) ? rest * 10 + c - '0' : rest * 100 + c - 'A' + 10) % 97;
}

bool shapes_iban(const struct shapes *shapes, struct window *window, int64_t at,
                 struct match *match)
{
    const uint8_t *text = window_at(window, at);
    if (!shapes_starts_word(text))
        return false;
    match->from = at;
    if (!is_upper(window_peek(window, at + 1)) || !is_digit(window_peek(window, at + 2)) ||
        !is_digit(window_peek(window, at + 3)))
        return false;
    char country[] = {(char)text[0], (char)text[1], 0};
    int64_t length = json_int(json_get(shapes->data, "iban"), country, 0), next = at + 4;
    int rest = 0;
    for (int i = 4; i < length; i++) {
        next += i % 4 == 0 && window_peek(window, next) == ' ';
        uint8_t c = window_peek(window, next++);
        if (!is_digit(c) && !is_upper(c))
            return false;
        rest = mod97(rest, c);
    }
    for (int i = 0; i < 4; i++)
        rest = mod97(rest, text[i]);
    match->to = next;
    return length && rest == 1 && !is_alnum(window_peek(window, next));
}
