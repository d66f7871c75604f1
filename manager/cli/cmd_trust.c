/* box trust: shows what a project's box.json widens, and records the user's approval. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/layers.h"
#include "sandbox/plan/secrets.h"
#include "sandbox/policy/trust.h"

#include <stdio.h>

/* A path as the file spells it need not look like what it is. */
static bool names_secret(const struct places *places, const char *project,
                         const struct secrets *secrets, const struct rule *rule)
{
    autovolume struct volume volume = {0};
    struct error unused;
    if (rule->option == OPT_VOLUMES ? volume_parse(rule->value, &volume, &unused) < 0
                                    : option_table[rule->option].type != TYPE_PATHS)
        return false;
    autofree char *path =
        path_expand(volume.source ? volume.source : rule->value, places->home, project);
    autofree char *real = path_resolve(path, NULL);
    return secrets_covering(secrets, real ? real : path);
}

static void show_widening(const struct places *places, const char *project,
                          const struct policy *widening)
{
    CLEANUP(secrets_free) struct secrets secrets = {0};
    secrets_find(places, &(struct strv){0}, false, &secrets);
    autofree char *safe = text_escape(project);
    printf("%s/" PROJECT_POLICY " asks for:\n", safe);
    for (const struct rule *rule = widening->rules; rule < widening->rules + widening->count;
         rule++) {
        autofree char *flag = policy_flag(rule);
        bool direct = text_is(rule->layer, PROJECT_POLICY);
        printf("  %-36s %s%s%s%s\n", flag, option_table[rule->option].help, direct ? "" : ", by ",
               direct ? "" : rule->layer,
               names_secret(places, project, &secrets, rule) ? "; THIS HOLDS SECRETS" : "");
    }
}

int cmd_trust(struct cli *cli)
{
    autorecord struct record record = {0};
    autolayers struct layers layers = {0};
    if (preview_record(cli, &record) < 0)
        return FAILED;
    if (cli->flags[FLAG_REVOKE])
        return trust_record(&cli->op.places, record.path, NULL, &cli->err);
    struct layers_input input = {&cli->op.places, record.path, &record, &cli->op.policy};
    if (layers_load(&input, &layers, &cli->err) < 0)
        return FAILED;
    if (!*layers.project_hash)
        return fail(&cli->err, "%s has no " PROJECT_POLICY ", so there is nothing to trust",
                    record.path);
    /* The notice that asks for `box trust` is answered here. */
    strv_each (notice, &layers.notices)
        if (!text_starts(notice, PROJECT_POLICY))
            say("%s", notice);
    /* Unasked trust would cover what comes to widen later, when the layers below it change. */
    if (!layers.widening.count) {
        say("nothing in %s/" PROJECT_POLICY " waits for trust", record.path);
        return 0;
    }
    show_widening(&cli->op.places, record.path, &layers.widening);
    if (layers.project_trusted) {
        say("you have trusted this already; `box trust --revoke` takes that back");
        return 0;
    }
    int answer = cli->flags[FLAG_FORCE] ? 1 : ask("Allow this?");
    if (answer <= 0)
        return fail(&cli->err, answer < 0
                                   ? "there is no terminal to ask on; read the list, then add -f"
                                   : "not trusted; what it widens stays left out");
    /* The hash is of the bytes that were shown, whatever the file holds by now. */
    if (trust_record(&cli->op.places, record.path, layers.project_hash, &cli->err) < 0)
        return FAILED;
    say("trusted, from the next start and until the file changes");
    return 0;
}
