#include "cli/changes.h"

#include "base/text.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *planned, *color;
} kinds[KIND_COUNT] = {
    [KIND_ADDED] = {"create", "32"},   [KIND_CHANGED] = {"revert", "33"},
    [KIND_DELETED] = {"delete", "31"}, [KIND_MODE] = {"chmod", "36"},
    [KIND_TYPE] = {"replace", "35"},
};

static const char alarm_color[] = "1;31", faint_color[] = "2";

static void print_in(const char *color, const char *text)
{
    if (color)
        printf("\033[%sm%s\033[m", color, text);
    else
        fputs(text, stdout);
}

/* The mark stands in the first column, where no name can imitate it. */
static void print_line(const struct summary_line *line, bool is_plan, bool colored)
{
    autofree char *word =
        xformat("%-7s", is_plan ? kinds[line->kind].planned : change_kind_names[line->kind]);
    autofree char *path = text_escape(line->path);
    print_in(colored && line->reason ? alarm_color : NULL, line->reason ? "! " : "  ");
    print_in(colored ? kinds[line->kind].color : NULL, word);
    printf("  %s", path);
    if (line->detail) {
        autofree char *detail = xformat("  (%s)", line->detail);
        print_in(colored ? faint_color : NULL, detail);
    }
    if (line->reason) {
        autofree char *reason = text_escape(line->reason);
        fputs("  <- ", stdout);
        print_in(colored ? alarm_color : NULL, reason);
    }
    putchar('\n');
}

static void print_totals(const struct summary *summary, bool is_plan, bool colored)
{
    autofree char *text = summary_totals_text(summary, is_plan);
    puts(text);
    if (!summary->marked)
        return;
    autofree char *warning = xformat("! %" PRIu64 " that the host will run", summary->marked);
    print_in(colored ? alarm_color : NULL, warning);
    putchar('\n');
}

bool print_changes(const struct change_list *list)
{
    autosummary struct summary summary = {0};
    bool colored = list->has_color || wants_color();
    summary_make(list->changes, list->reasons, list->opened, &summary);
    for (size_t i = 0; i < summary.count; i++)
        print_line(&summary.lines[i], list->is_plan, colored);
    if (summary.count)
        print_totals(&summary, list->is_plan, colored);
    return summary.count > 0;
}

static void add_patch(const struct patch_source *source, size_t at, cJSON *json)
{
    autobuf struct buf text = {0};
    json_set_string(json, "left_out", omission_texts[patch_add(source, at, &text)]);
    json_set_bytes(json, "patch", buf_text(&text), text.len);
}

void print_changes_json(const struct change_list *list, const cJSON *head)
{
    autosummary struct summary summary = {0};
    autojson cJSON *top = head ? cJSON_Duplicate(head, true) : cJSON_CreateObject();
    summary_make(list->changes, list->reasons, list->opened, &summary);
    json_set(top, "totals", summary_totals_to_json(&summary));
    json_set(top, "changes", cJSON_CreateArray());
    /* The changes go between the brackets of that last, empty array. */
    autofree char *frame = json_print_shown(top);
    const char *end = strrchr(frame, ']'), *separator = "";
    fwrite(frame, 1, (size_t)(end - frame), stdout);
    for (size_t i = 0; i < list->changes->count; i++) {
        const struct change *change = &list->changes->items[i];
        if (change_kind(change) == KIND_NONE)
            continue;
        autojson cJSON *json = change_to_json(change, list->reasons ? list->reasons[i] : NULL);
        if (list->patch)
            add_patch(list->patch, i, json);
        autofree char *text = json_print_shown(json);
        printf("%s%.*s", separator, (int)strlen(text) - 1, text);
        separator = ",";
    }
    fputs(end, stdout);
}

/* Tabs stay. The line is cut up in place. */
static void print_patch_line(char *line, const char *color)
{
    autobuf struct buf shown = {0};
    for (char *piece; (piece = strsep(&line, "\t"));) {
        autofree char *safe = text_escape(piece);
        buf_printf(&shown, "%s%s", safe, line ? "\t" : "");
    }
    print_in(color, buf_text(&shown));
    putchar('\n');
}

static void print_for_people(char *patch, bool colored)
{
    bool in_header = false;
    for (char *line; (line = strsep(&patch, "\n")) && patch && !ferror(stdout);) {
        in_header = *line == 'd' || (in_header && *line != '@');
        const char *color = in_header      ? "1"
                            : *line == '@' ? "36"
                            : *line == '-' ? "31"
                            : *line == '+' ? "32"
                                           : NULL;
        print_patch_line(line, colored ? color : NULL);
    }
}

/* What a patch leaves out for one reason. */
struct left_out {
    size_t count;
    const char *first;
};

static void say_left_out(const struct left_out *left_out, const char *why)
{
    const char *path = *left_out->first ? left_out->first : ".";
    if (left_out->count == 1)
        say("not in the patch (%s): %s", why, path);
    else
        say("not in the patch (%s): %s and %zu more", why, path, left_out->count - 1);
}

void print_patch(const struct change_list *list)
{
    struct left_out left_out[OMITTED_COUNT] = {{0}};
    bool colored = list->has_color || wants_color();
    for (size_t i = 0; i < list->changes->count && !ferror(stdout); i++) {
        const char *path = list->changes->items[i].path;
        autobuf struct buf text = {0};
        struct left_out *tally = &left_out[patch_add(list->patch, i, &text)];
        if (tally->count++ == 0)
            tally->first = path;
        if (list->patch->for_people)
            print_for_people(text.data, colored);
        else
            fputs(buf_text(&text), stdout);
        if (list->reasons && list->reasons[i])
            say("! %s  <- %s", path, list->reasons[i]);
    }
    for (int why = OMITTED_NOTHING + 1; why < OMITTED_COUNT; why++)
        if (left_out[why].count)
            say_left_out(&left_out[why], omission_texts[why]);
}

int check_named_paths(const struct strv *paths, const struct snapshot *snapshot,
                      const struct catalog *before, const struct catalog *after, struct error *err)
{
    strv_each (path, paths) {
        bool is_known = catalog_find(before, path) || catalog_find(after, path);
        strv_each (root, &snapshot->scope.roots)
            is_known |= changes_path_within(root, path);
        if (is_known)
            continue;
        if (*path && !path[strspn(path, "0123456789")])
            return fail(err,
                        "there is no path %s; for that snapshot, use `box snapshot diff %s` or "
                        "`box snapshot restore %s`",
                        path, path, path);
        if (scope_covers(&snapshot->scope, path, true))
            return fail(err,
                        "%s is neither in snapshot %" PRIu64
                        " nor in the project; `box diff` lists what has changed",
                        path, snapshot->id);
        return fail(err,
                    "snapshot %" PRIu64 " does not cover %s; see snapshot_paths and "
                    "snapshot_exclude in box-policy(5)",
                    snapshot->id, *path ? path : ".");
    }
    return 0;
}
