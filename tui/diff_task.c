#include "tui/diff_task.h"

#include "ops/changes/diff.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PATCH_SIZE_MAX = 1 << 20,
    PIECE_SIZE = 200, /* bytes, and then up to the end of the character */
    FIRST_PIECE_CAPACITY = 64
};

struct diff_target {
    const char *box_id;
    const char *path; /* or NULL */
};

static int start_diff(struct task *task, const struct places *places,
                      int (*run)(struct caller *, const void *, struct buf *),
                      struct diff_target target, struct error *err)
{
    struct task_work work = {.run = run, .argument = &target, .low_priority = true};
    return task_start(task, places, &work, err);
}

static int find_changes(struct caller *caller, const struct diff_target *target,
                        struct diff_result *diff)
{
    autostrv struct strv paths = {0};
    if (target->path)
        strv_add(&paths, target->path);

    struct diff_request request = {.box = target->box_id, .paths = &paths};
    return op_diff(&caller->op, &request, diff, &caller->err);
}

/* A summary travels as JSON, since summary.h has that form with a cap on its size. */
static int run_summary(struct caller *caller, const void *target, struct buf *result)
{
    autodiff struct diff_result diff = {0};
    if (find_changes(caller, target, &diff) < 0)
        return -1;

    struct change_list list = diff_change_list(&diff);
    autosummary struct summary summary = {0};
    change_list_summarize(&list, &summary);

    autojson cJSON *json = cJSON_CreateObject();
    summary_to_json(&summary, json);
    json_set_int(json, "snapshot_id", (int64_t)diff.from.id);
    json_set_int(json, "snapshot_kind", diff.from.kind);
    json_set_int(json, "snapshot_time", diff.from.time);
    json_set_string(json, "snapshot_name", diff.from.name);

    autofree char *text = json_print(json, false);
    buf_add_text(result, text);
    return 0;
}

int diff_task_start_summary(struct task *task, const struct places *places, const char *box_id,
                            const char *path, struct error *err)
{
    struct diff_target target = {.box_id = box_id, .path = path};
    return start_diff(task, places, run_summary, target, err);
}

bool diff_task_read_summary(const struct task_outcome *outcome, struct diff_summary *summary)
{
    if (outcome->failed)
        return false;

    struct error ignored;
    cJSON *json = json_parse(buf_text(&outcome->result), outcome->result.len, &ignored);
    if (!json)
        return false;

    summary->storage = json;
    summary_from_json(json, &summary->summary);
    summary->omitted_lines = (uint64_t)json_int(json, "more_lines", 0);

    summary->since.id = (uint64_t)json_int(json, "snapshot_id", 0);
    summary->since.kind = (enum snapshot_kind)json_int(json, "snapshot_kind", 0);
    summary->since.time = json_int(json, "snapshot_time", 0);
    const char *name = json_string(json, "snapshot_name", NULL);
    if (name)
        summary->since.name = xstrdup(name);
    return true;
}

void diff_summary_free(struct diff_summary *summary)
{
    snapshot_free(&summary->since);
    summary_free(&summary->summary);
    cJSON_Delete(summary->storage);
    *summary = (struct diff_summary){0};
}

/* A patch travels as a series of lines. Each is one byte for its style, its text, and a NUL. */
static void encode_line(struct buf *encoded, enum change_style style, const char *text, size_t len)
{
    buf_add_char(encoded, (char)style);
    buf_add(encoded, text, len);
    buf_add_char(encoded, '\0');
}

static bool is_full(const struct buf *encoded)
{
    return encoded->len >= PATCH_SIZE_MAX;
}

/* A patch for people comes as whole lines. The line that reaches the cap is cut there. */
static bool write_patch_line(void *data, enum change_style style, const char *text, bool ends_line)
{
    struct buf *encoded = data;
    (void)ends_line;

    size_t room = PATCH_SIZE_MAX - encoded->len;
    encode_line(encoded, style, text, strnlen(text, room));
    return !is_full(encoded);
}

static int run_patch(struct caller *caller, const void *target, struct buf *result)
{
    autodiff struct diff_result diff = {0};
    if (find_changes(caller, target, &diff) < 0)
        return -1;

    autofree char *heading = diff_heading(&diff);
    caller_say(caller, "%s", heading);

    struct patch_source source = diff_patch_source(&diff, true);
    struct change_writer writer = {.write = write_patch_line, .data = result};
    change_text_patch(&caller->op, &source, &writer);
    return 0;
}

int diff_task_start_patch(struct task *task, const struct places *places, const char *box_id,
                          const char *path, struct error *err)
{
    struct diff_target target = {.box_id = box_id, .path = path};
    return start_diff(task, places, run_patch, target, err);
}

/* Takes the text out of `piece`. */
static void add_piece(struct diff_patch *patch, enum change_style style, struct buf *piece)
{
    if (patch->count == patch->capacity) {
        patch->capacity = MAX(2 * patch->capacity, FIRST_PIECE_CAPACITY);
        patch->pieces = xresize(patch->pieces, patch->capacity, sizeof(*patch->pieces));
    }

    patch->pieces[patch->count] = (struct patch_piece){.style = style, .text = buf_take(piece)};
    patch->count++;
}

/* Expands the line's tabs, and splits it into pieces. */
static void add_line(struct diff_patch *patch, enum change_style style, const char *text)
{
    autobuf struct buf piece = {0};

    for (; *text; text++) {
        bool starts_character = (*text & 0xc0) != 0x80;
        if (piece.len >= PIECE_SIZE && starts_character)
            add_piece(patch, style, &piece);

        if (*text == '\t')
            buf_add_text(&piece, "    ");
        else
            buf_add_char(&piece, *text);
    }

    if (piece.len > 0)
        add_piece(patch, style, &piece);
}

static void decode_lines(const struct buf *encoded, struct diff_patch *patch)
{
    size_t offset = 0;
    while (offset < encoded->len) {
        enum change_style style = (unsigned char)encoded->data[offset];
        const char *text = encoded->data + offset + 1;
        add_line(patch, style, text);
        offset += 1 + strlen(text) + 1;
    }
}

void diff_task_read_patch(const struct task_outcome *outcome, struct diff_patch *patch)
{
    if (!outcome->failed) {
        decode_lines(&outcome->result, patch);
        if (is_full(&outcome->result)) {
            add_line(patch, STYLE_DETAIL,
                     "The rest is too long for the menu: see box diff --patch.");
            return;
        }
    }

    autostrv struct strv messages = {0};
    strv_split(&messages, buf_text(&outcome->messages), '\n');
    strv_each (message, &messages)
        add_line(patch, STYLE_DETAIL, message);
}

void diff_patch_free(struct diff_patch *patch)
{
    for (size_t i = 0; i < patch->count; i++)
        free(patch->pieces[i].text);
    free(patch->pieces);
    *patch = (struct diff_patch){0};
}
