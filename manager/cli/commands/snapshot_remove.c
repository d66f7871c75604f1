/* box snapshot rm and clean. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/changes/snapshot_remove.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    WEEK = 7 * DAY,
    AGE_DIGITS_MAX = 7, /* keeps the sum from overflowing */
};

static void print_as_json(const struct snapshot_removal *removal, bool dry_run)
{
    autojson cJSON *json = cJSON_CreateObject();
    cJSON *removed = cJSON_AddArrayToObject(json, "removed");
    for (size_t i = 0; i < removal->removed.count; i++)
        cJSON_AddItemToArray(removed, snapshot_to_json(&removal->removed.items[i]));

    json_set_int(json, "freed_bytes", (int64_t)removal->freed_bytes);
    json_set_bool(json, "dry_run", dry_run);
    print_json(json);
}

/* Returns text such as "snapshots 3, 4". */
static char *name_snapshots(const struct snapshots *snapshots)
{
    if (!snapshots->count)
        return xstrdup("no snapshot");

    autostrv struct strv ids = {0};
    for (size_t i = 0; i < snapshots->count; i++)
        strv_add_owned(&ids, xformat("%" PRIu64, snapshots->items[i].id));

    autofree char *list = strv_join(&ids, ", ");
    return xformat("snapshot%s %s", ids.count == 1 ? "" : "s", list);
}

static int report_removal(struct cli *cli, const struct snapshot_removal *removal)
{
    bool dry_run = cli->flags[FLAG_DRY_RUN];
    autofree char *names = name_snapshots(&removal->removed);

    if (cli->flags[FLAG_JSON])
        print_as_json(removal, dry_run);
    else if (dry_run)
        say("would remove %s", names);
    else
        say("removed %s, and freed %s", names, text_size(removal->freed_bytes).text);

    if (removal->reclaim_problem)
        return fail(&cli->err, "not all room was freed: %s", removal->reclaim_problem);
    return 0;
}

int cmd_snapshot_rm(struct cli *cli)
{
    autostrv struct strv snapshots = {0};
    for (size_t i = 1; i < cli->words.count; i++)
        strv_add(&snapshots, cli->words.items[i]);

    struct snapshot_remove_request request = {
        .box = cli->flags[FLAG_BOX],
        .snapshots = &snapshots,
        .dry_run = cli->flags[FLAG_DRY_RUN],
    };
    autosnapshotremoval struct snapshot_removal removal = {0};
    if (op_snapshot_remove(&cli->op, &request, &removal, &cli->err) < 0)
        return -1;

    return report_removal(cli, &removal);
}

/* Returns 0 for a letter that is no unit. */
static int64_t seconds_per_unit(char letter)
{
    switch (letter) {
    case 's':
        return 1;
    case 'm':
        return MINUTE;
    case 'h':
        return HOUR;
    case 'd':
        return DAY;
    case 'w':
        return WEEK;
    default:
        return 0;
    }
}

/* Parses "0", or one or more numbers with units, such as 90m or 1d12h. */
static bool parse_age(const char *text, int64_t *seconds)
{
    *seconds = 0;
    if (text_is(text, "0"))
        return true;

    do {
        size_t digits = strspn(text, "0123456789");
        int64_t unit = seconds_per_unit(text[digits]);
        if (digits == 0 || digits > AGE_DIGITS_MAX || unit == 0)
            return false;

        *seconds += strtol(text, NULL, 10) * unit;
        text += digits + 1;
    } while (*text);

    return true;
}

int cmd_snapshot_clean(struct cli *cli)
{
    const char *age = cli->flags[FLAG_OLDER_THAN];
    struct snapshot_clean_request request = {
        .box = cli->flags[FLAG_BOX],
        .by_age = age != NULL,
        .force = cli->flags[FLAG_FORCE],
        .dry_run = cli->flags[FLAG_DRY_RUN],
    };
    if (age && !parse_age(age, &request.older_than_seconds))
        return fail_usage(&cli->err,
                          "--older-than %s is no age; write a number and s, m, h, d or w, as in 7d",
                          age);

    autosnapshotremoval struct snapshot_removal removal = {0};
    if (op_snapshot_clean(&cli->op, &request, &removal, &cli->err) < 0)
        return -1;

    return report_removal(cli, &removal);
}
