#include "cli/changes.h"

#include "base/text.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *planned, *total, *planned_total, *color;
} kinds[KIND_COUNT] = {
    [KIND_ADDED] = {"create", "added", "to create", "32"},
    [KIND_CHANGED] = {"revert", "changed", "to revert", "33"},
    [KIND_DELETED] = {"delete", "deleted", "to delete", "31"},
    [KIND_MODE] = {"chmod", "with a new mode", "to chmod", "36"},
    [KIND_TYPE] = {"replace", "with a new type", "to replace", "35"},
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
    autostrv struct strv parts = {0};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (summary->totals[kind])
            strv_add_owned(&parts,
                           xformat("%" PRIu64 " %s", summary->totals[kind],
                                   is_plan ? kinds[kind].planned_total : kinds[kind].total));
    if (summary->in_git)
        strv_add_owned(&parts, xformat("%" PRIu64 " in .git", summary->in_git));
    autofree char *text = strv_join(&parts, ", ");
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
    bool colored = wants_color();
    summary_make(list->changes, list->reasons, list->opened, &summary);
    for (size_t i = 0; i < summary.count; i++)
        print_line(&summary.lines[i], list->is_plan, colored);
    if (summary.count)
        print_totals(&summary, list->is_plan, colored);
    return summary.count > 0;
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
        autofree char *text = json_print_shown(json);
        printf("%s%.*s", separator, (int)strlen(text) - 1, text);
        separator = ",";
    }
    fputs(end, stdout);
}
