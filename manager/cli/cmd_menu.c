/* box menu. It is a program of its own, so that box need not load ncurses. */
#include "cli/cli.h"

#include "base/spawn.h"
#include "base/text.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/net_options.h"

#include <unistd.h>

/* The start options that the user gave, for the box that the menu opens. */
static void add_start_options(const struct cli *cli, struct strv *argv)
{
    for (int id = 0; id < FLAG_COUNT; id++)
        if (cli->flags[id])
            strv_add_owned(argv, xformat("--%s%s%s", flag_table[id].name,
                                         flag_table[id].value ? "=" : "", cli->flags[id]));
    for (size_t i = 0; i < cli->op.policy.count; i++) {
        const struct rule *rule = &cli->op.policy.rules[i];
        const struct option_def *option = &option_table[rule->option];
        strv_add_owned(argv, option->value &&
                                     !(rule->option == OPT_ALLOW_NET && net_is_switch(rule->value))
                                 ? xformat("--%s=%s", option->flag, rule->value)
                                 : policy_flag(rule));
    }
    if (cli->rest.count)
        strv_add(argv, "--");
    strv_extend(argv, &cli->rest);
}

int menu_open(struct cli *cli, bool create_here)
{
    autostrv struct strv argv = {0};
    /* The options go on as arguments. */
    if (given_refuse_saving(&cli->op.policy, &cli->err) < 0)
        return misuse(cli, "a secret's value cannot go through the menu; name the project: box .");
    strv_add_owned(&argv, spawn_program_path("box-menu"));
    if (create_here) {
        strv_add(&argv, "--create-here");
        strv_add(&argv, "--");
        add_start_options(cli, &argv);
    }
    execv(argv.items[0], argv.items);
    error_set_errno(&cli->err, "cannot start %s", argv.items[0]);
    return fail_hint(&cli->err, "install box again");
}

int cmd_menu(struct cli *cli)
{
    return menu_open(cli, false);
}
