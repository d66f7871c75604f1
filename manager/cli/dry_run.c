/* --dry-run: the plan, as the helper would be given it. */
#include "cli/cli.h"

#include "base/text.h"
#include "sandbox/backend/backend.h"
#include "sandbox/backend/sandbox.h"

#include <stdio.h>

int dry_run(struct cli *cli, const char *project, const struct record *record)
{
    struct layers_input input = {&cli->op.places, project, record, &cli->op.policy};
    autolayers struct layers layers = {0};
    autoplan struct plan plan = {0};
    autostrv struct strv argv = {0};
    if (layers_load(&input, &layers, &cli->err) < 0 ||
        backend_make_plan(&input, &layers, &plan, &cli->err) < 0)
        return FAILED;
    say_all(&plan.notices);
    plan.backend->describe_launch(&plan, record ? BOX_LASTING : BOX_THROWAWAY, &argv);
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_strings(json, "argv", &argv);
        print_json(json);
        return 0;
    }
    for (size_t i = 0; i < argv.count; i++) {
        autofree char *word = text_quote(argv.items[i]);
        printf("%s%s", i == 0 ? "" : text_starts(word, "--") ? " \\\n  " : " ", word);
    }
    putchar('\n');
    return 0;
}
