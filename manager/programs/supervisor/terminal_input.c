/* What the program reads: the viewers' input, `box send`, and answers to its queries. */
#include "programs/supervisor/terminal_parts.h"

#include "base/io.h"
#include "session/term/query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INPUT_MAX = 8 << 20,   /* unread, before viewers are made to wait and terminal_type refuses */
    ANSWERS_MAX = 2 << 20, /* unread, before queries go unanswered */
    QUESTIONS_MAX = 1024,
};

/* A query for the cursor's place. Answers to later queries wait behind it, because programs rely
 * on their order. */
struct question {
    struct terminal *terminal;
    bool is_private;
    struct buf later;
};

static size_t unread(const struct terminal *terminal)
{
    return terminal->input.len - terminal->input_taken;
}

bool input_is_full(const struct terminal *terminal)
{
    return unread(terminal) >= INPUT_MAX;
}

/* Returns how much is dealt with: input for a PTY that has hung up is dropped. */
static size_t offer(struct terminal *terminal, const char *bytes, size_t len)
{
    ssize_t n = write(terminal->master, bytes, len);
    return n >= 0 ? (size_t)n : errno == EAGAIN || errno == EINTR ? 0 : len;
}

static void queue(struct terminal *terminal, const char *bytes, size_t len)
{
    size_t taken = len && !unread(terminal) ? offer(terminal, bytes, len) : 0;
    if (taken == len)
        return;
    buf_add(&terminal->input, bytes + taken, len - taken);
    event_add(terminal->writable, NULL);
    viewers_offer_pty(terminal);
}

void input_on_writable(evutil_socket_t fd, short what, void *data)
{
    struct terminal *terminal = data;
    struct buf *input = &terminal->input;
    (void)fd, (void)what;
    size_t taken = offer(terminal, input->data + terminal->input_taken, unread(terminal));
    terminal->input_taken += terminal->hung_up ? unread(terminal) : taken;
    if (terminal->input_taken > input->len / 2) {
        buf_drop(input, terminal->input_taken);
        terminal->input_taken = 0;
    }
    if (!unread(terminal)) {
        buf_free(input);
        event_del(terminal->writable);
        viewers_offer_pty(terminal);
    }
    if (!input_is_full(terminal))
        viewers_take_input(terminal);
}

void input_from_viewer(struct terminal *terminal, const char *bytes, size_t len)
{
    queue(terminal, bytes, len);
    activity_on_prompting(&terminal->activity, io_clock_ms());
}

/* An end marker in the text must not end the paste early, so its ESC becomes a space. */
static void add_paste(struct buf *out, const char *bytes, size_t len)
{
    static const char end_marker[] = "\033[201~";
    buf_add_text(out, "\033[200~");
    buf_add(out, bytes, len);
    for (char *at = out->data, *end = at + out->len;
         (at = memmem(at, (size_t)(end - at), end_marker, strlen(end_marker)));)
        *at = ' ';
    buf_add_text(out, end_marker);
}

bool terminal_type(struct terminal *terminal, const char *bytes, size_t len, bool paste)
{
    if (unread(terminal) && unread(terminal) + len > INPUT_MAX)
        return false;
    autobuf struct buf text = {0};
    if (paste && len && modes_private(term_output_modes(terminal->output), MODE_PASTE))
        add_paste(&text, bytes, len);
    else
        buf_add(&text, bytes, len);
    terminal->typist = NULL;
    terminal->activity.attention = false;
    terminal_resume(terminal);
    input_from_viewer(terminal, buf_text(&text), text.len);
    return true;
}

static void on_cursor(void *data, const char *reply, size_t len)
{
    struct question *question = data;
    struct terminal *terminal = question->terminal;
    autofree char *place = xstrndup(reply, len);
    bool valid = len > 0 && len < 16 && strspn(place, "0123456789;") == len;
    autobuf struct buf answers = {0};
    buf_printf(&answers, "\033[%s%sR", question->is_private ? "?" : "", valid ? place : "1;1");
    buf_add(&answers, question->later.data, question->later.len);
    queue(terminal, answers.data, answers.len);
    if (--terminal->questions == 0)
        terminal->last_question = NULL;
    buf_free(&question->later);
    free(question);
    terminal_review(terminal);
}

void input_answer(struct terminal *terminal, const struct token *query)
{
    if (unread(terminal) > ANSWERS_MAX)
        return;
    if (query_is_cursor(query) && terminal->questions < QUESTIONS_MAX) {
        struct question *question = xalloc(sizeof(*question));
        *question = (struct question){.terminal = terminal, .is_private = query->leader};
        terminal->last_question = question;
        terminal->questions++;
        screen_render(terminal->screen, (struct screen_request){.form = FORM_CURSOR}, on_cursor,
                      question);
        return;
    }
    autobuf struct buf answer = {0};
    query_answer(query, term_output_modes(terminal->output), &terminal->size, &answer);
    if (terminal->last_question)
        buf_add(&terminal->last_question->later, answer.data, answer.len);
    else
        queue(terminal, answer.data, answer.len);
}
