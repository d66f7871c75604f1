/* box menu. The menu is a program of its own, so that `box` need not load ncurses. */
#include "cli/commands/commands.h"

#include "base/spawn.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/net_options.h"

#include <unistd.h>

/* One argument that gives the same rule again. */
static char *rule_as_argument(const struct rule *rule)
{
    const struct option_def *option = &option_table[rule->option];
    bool is_net_switch = rule->option == OPT_ALLOW_NET && net_is_switch(rule->value);

    if (!option->value || is_net_switch)
        return policy_flag(rule);
    return xformat("--%s=%s", option->flag, rule->value);
}

/* Adds the options that the user has given, for the box that the menu opens. */
static void add_start_options(const struct cli *cli, struct strv *argv)
{
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!cli->flags[id])
            continue;

        if (flag_table[id].value)
            strv_add_owned(argv, xformat("--%s=%s", flag_table[id].name, cli->flags[id]));
        else
            strv_add_owned(argv, xformat("--%s", flag_table[id].name));
    }

    for (size_t i = 0; i < cli->op.policy.count; i++)
        strv_add_owned(argv, rule_as_argument(&cli->op.policy.rules[i]));

    if (cli->rest.count)
        strv_add(argv, "--");
    strv_extend(argv, &cli->rest);
}

static int exec_menu(struct cli *cli, const struct strv *arguments)
{
    autostrv struct strv argv = {0};
    strv_add_owned(&argv, spawn_program_path("box-menu"));
    strv_extend(&argv, arguments);
    execv(argv.items[0], argv.items);

    error_set_errno(&cli->err, "cannot start %s", argv.items[0]);
    return fail_hint(&cli->err, "install box again");
}

int menu_open_to_create(struct cli *cli)
{
    /* The options go on as arguments, which other users can read. */
    if (given_refuse_saving(&cli->op.policy, &cli->err) < 0)
        return fail_usage(&cli->err,
                          "a secret's value cannot go through the menu; name the project: box .");

    autostrv struct strv arguments = {0};
    strv_add(&arguments, "--create-here");
    strv_add(&arguments, "--");
    add_start_options(cli, &arguments);
    return exec_menu(cli, &arguments);
}

int cmd_menu(struct cli *cli)
{
    const struct strv no_arguments = {0};
    return exec_menu(cli, &no_arguments);
}
