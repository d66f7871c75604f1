/* box snapshot create, list, export and import. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/changes/snapshot_create.h"
#include "ops/changes/snapshot_list.h"
#include "ops/changes/snapshot_tar.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void report_new_snapshot(const struct cli *cli, const char *verb,
                                const struct snapshot *snapshot)
{
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = snapshot_to_json(snapshot);
        print_json(json);
        return;
    }

    autobuf struct buf name = {0};
    if (snapshot->name)
        buf_printf(&name, " (%s)", snapshot->name);
    say("%s snapshot %" PRIu64 "%s: %" PRIu64 " file%s, %s", verb, snapshot->id, buf_text(&name),
        snapshot->files, snapshot->files == 1 ? "" : "s", text_size(snapshot->bytes).text);

    /* A script gets the bare number. */
    if (!isatty(STDOUT_FILENO))
        printf("%" PRIu64 "\n", snapshot->id);
}

int cmd_snapshot_create(struct cli *cli)
{
    struct snapshot_create_request request = {
        .box = cli->flags[FLAG_BOX],
        .kind = SNAPSHOT_MANUAL,
        .name = cli->words.items[1],
    };
    autosnapshot struct snapshot snapshot = {0};
    if (op_snapshot_create(&cli->op, &request, &snapshot, &cli->err) < 0)
        return -1;

    report_new_snapshot(cli, "took", &snapshot);
    return 0;
}

static void add_row(const struct snapshot *snapshot, bool is_undo_point, struct strv *cells)
{
    strv_add_owned(cells, xformat("%" PRIu64 "%s", snapshot->id, is_undo_point ? " *" : ""));
    if (snapshot->problem) {
        strv_split(cells, "- damaged - - -", ' ');
        return;
    }

    char taken[64] = "";
    time_t seconds = (time_t)snapshot->time;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(taken, sizeof(taken), "%F %T", &local);

    strv_add(cells, taken);
    strv_add(cells, snapshot_kind_name(snapshot->kind));
    strv_add_owned(cells, xformat("%" PRIu64, snapshot->files));
    strv_add(cells, text_size(snapshot->bytes).text);
    strv_add(cells, snapshot->name ? snapshot->name : "-");
}

static void print_list_as_table(const struct snapshot_list_result *list, bool with_footer)
{
    const struct snapshots *all = &list->snapshots;
    autostrv struct strv cells = {0};
    strv_split(&cells, "ID TAKEN KIND FILES SIZE NAME", ' ');
    size_t columns = cells.count;

    for (size_t i = 0; i < all->count; i++)
        add_row(&all->items[i], i == list->undo_point, &cells);
    print_table(&cells, columns);

    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].problem)
            say("%s", all->items[i].problem);
    }

    if (with_footer) {
        bool has_undo_point = list->undo_point < all->count;
        printf("\n%s%s on disk\n", has_undo_point ? "* is what `box undo` goes back to; " : "",
               text_size(list->bytes_on_disk).text);
    }
}

static void print_list_as_json(const struct snapshot_list_result *list)
{
    autojson cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->snapshots.count; i++) {
        cJSON *json = snapshot_to_json(&list->snapshots.items[i]);
        json_set_bool(json, "undo_point", i == list->undo_point);
        cJSON_AddItemToArray(array, json);
    }
    print_json(array);
}

int cmd_snapshot_list(struct cli *cli)
{
    bool with_footer = !cli->flags[FLAG_JSON] && isatty(STDOUT_FILENO);
    struct snapshot_list_request request = {.box = cli->flags[FLAG_BOX], .measure = with_footer};
    autosnapshotlist struct snapshot_list_result list = {0};
    if (op_snapshot_list(&cli->op, &request, &list, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON])
        print_list_as_json(&list);
    else if (list.snapshots.count)
        print_list_as_table(&list, with_footer);
    else
        say("no snapshots yet; `box snapshot create` takes one");
    return 0;
}

int cmd_snapshot_export(struct cli *cli)
{
    const char *path = cli->words.items[2];
    bool to_stdout = text_is(path, "-");
    if (to_stdout && cli->flags[FLAG_JSON])
        return fail_usage(&cli->err,
                          "--json and the tar file cannot share standard output; name a file");
    if (to_stdout && isatty(STDOUT_FILENO))
        return fail_usage(&cli->err,
                          "a tar file would garble the terminal; name a file, or use a pipe");

    struct snapshot_export_request request = {
        .box = cli->flags[FLAG_BOX],
        .snapshot = cli->words.items[1],
        .file = to_stdout ? NULL : path,
        .fd = STDOUT_FILENO,
        .force = cli->flags[FLAG_FORCE],
    };
    autosnapshot struct snapshot snapshot = {0};
    if (op_snapshot_export(&cli->op, &request, &snapshot, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = snapshot_to_json(&snapshot);
        json_set_string(json, "file", path);
        print_json(json);
    } else if (!to_stdout) {
        say("wrote snapshot %" PRIu64 " to %s", snapshot.id, path);
    }
    return 0;
}

static int open_tar_file(const char *path, struct error *err)
{
    int fd;

    if (text_is(path, "-")) {
        if (isatty(STDIN_FILENO))
            return fail_usage(err, "standard input is a terminal; name a tar file, or use a pipe");
        fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    } else {
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    }

    if (fd < 0)
        return fail_errno(err, "cannot read %s", path);
    return fd;
}

int cmd_snapshot_import(struct cli *cli)
{
    const char *path = cli->words.items[1];
    autoclose int fd = open_tar_file(path, &cli->err);
    if (fd < 0)
        return -1;

    struct snapshot_import_request request = {
        .box = cli->flags[FLAG_BOX],
        .fd = fd,
        .source_name = text_is(path, "-") ? "standard input" : path,
    };
    autosnapshot struct snapshot snapshot = {0};
    if (op_snapshot_import(&cli->op, &request, &snapshot, &cli->err) < 0)
        return -1;

    report_new_snapshot(cli, "imported", &snapshot);
    if (!cli->flags[FLAG_JSON])
        say("the project is unchanged; `box snapshot restore %" PRIu64 "` brings the files in",
            snapshot.id);
    return 0;
}
