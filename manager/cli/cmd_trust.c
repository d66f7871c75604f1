/* box trust */
#include "cli/cli.h"

#include "base/text.h"
#include "policy/layers.h"
#include "policy/trust.h"

#include <stdio.h>

static void show_widening(const char *project, const struct policy *widening)
{
    autofree char *safe = text_escape(project);
    printf("%s/" PROJECT_POLICY " %s\n", safe, widening->count ? "asks for:" : "only tightens.");
    for (const struct rule *rule = widening->rules; rule < widening->rules + widening->count;
         rule++) {
        autofree char *flag = policy_flag(rule);
        bool direct = text_is(rule->layer, PROJECT_POLICY);
        printf("  %-36s %s%s%s\n", flag, option_table[rule->option].help, direct ? "" : ", by ",
               direct ? "" : rule->layer);
    }
}

int cmd_trust(struct cli *cli)
{
    autorecord struct record record = {0};
    autolayers struct layers layers = {0};
    if (preview_record(cli, &record) < 0)
        return FAILED;
    if (cli->flags[FLAG_REVOKE])
        return trust_record(&cli->places, record.path, NULL, &cli->err);
    struct layers_input input = {&cli->places, record.path, &record, &cli->policy};
    if (layers_load(&input, &layers, &cli->err) < 0)
        return FAILED;
    if (!*layers.project_hash)
        return fail(&cli->err, "%s has no " PROJECT_POLICY ", so there is nothing to trust",
                    record.path);
    show_widening(record.path, &layers.widening);
    if (layers.project_trusted) {
        say("you have trusted this already; `box trust --revoke` takes that back");
        return 0;
    }
    int answer = cli->flags[FLAG_FORCE] || !layers.widening.count ? 1 : ask("Allow this?");
    if (answer <= 0)
        return fail(&cli->err, answer < 0
                                   ? "there is no terminal to ask on; read the list, then add -f"
                                   : "not trusted; what it widens stays left out");
    /* The hash is of the bytes that were shown, whatever the file holds by now. */
    if (trust_record(&cli->places, record.path, layers.project_hash, &cli->err) < 0)
        return FAILED;
    say("trusted, from the next start and until the file changes");
    return 0;
}
