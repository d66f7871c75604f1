/* box trust: shows what a project's box.json widens, and records the user's approval. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/boxes/trust.h"
#include "sandbox/policy/trust.h"

#include <stdio.h>

static void print_item(const struct trust_item *item)
{
    const struct rule *rule = item->rule;
    autofree char *flag = policy_flag(rule);
    printf("  %-36s %s", flag, option_table[rule->option].help);

    /* The file can also ask for a rule indirectly, by naming a profile. */
    if (!text_is(rule->layer, PROJECT_POLICY))
        printf(", by %s", rule->layer);
    if (item->exposes_secrets)
        printf("; THIS HOLDS SECRETS");
    putchar('\n');
}

static void print_preview(void *data, const char *project, const struct trust_item *items,
                          size_t count)
{
    (void)data;
    autofree char *escaped = text_escape(project);
    printf("%s/" PROJECT_POLICY " asks for:\n", escaped);

    for (size_t i = 0; i < count; i++)
        print_item(&items[i]);
}

int cmd_trust(struct cli *cli)
{
    if (cli->flags[FLAG_REVOKE]) {
        struct trust_revoke_request revoke = {.box = cli->flags[FLAG_BOX]};
        return op_trust_revoke(&cli->op, &revoke, &cli->err);
    }

    struct trust_request request = {
        .box = cli->flags[FLAG_BOX],
        .force = cli->flags[FLAG_FORCE] != NULL,
        .preview = print_preview,
    };
    autotrustresult struct trust_result result = {0};
    if (op_trust(&cli->op, &request, &result, &cli->err) < 0)
        return -1;

    switch (result.outcome) {
    case TRUST_NOT_NEEDED:
        say("nothing in %s/" PROJECT_POLICY " waits for trust", result.project);
        break;
    case TRUST_ALREADY_RECORDED:
        say("you have trusted this already; `box trust --revoke` takes that back");
        break;
    case TRUST_NOW_RECORDED:
        say("trusted, from the next start and until the file changes");
        break;
    }
    return 0;
}
