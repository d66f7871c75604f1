/* The help, from the tables of commands and options. */
#include "cli/args.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void print_flag(char letter, const char *name, const char *value, const char *help)
{
    autofree char *form = xformat("%c%c%c --%s %s", letter ? '-' : ' ', letter ? letter : ' ',
                                  letter ? ',' : ' ', name, value ? value : "");
    printf("  %-29s %s\n", form, help);
}

static void print_option(enum option_id id)
{
    const struct option_def *option = &option_table[id];
    if (id == OPT_ALLOW_NET)
        print_flag(0, "net", NULL, "share your network; --no-net: have none");
    print_flag(option->letter, option->flag, option->value, option->help);
}

static int help_policy(void)
{
    const char *topic = "";
    puts("Policy options. In JSON and `box config` the key is the flag with _ for -,\n"
         "except that --volume, --secret and --host-port take a final s. A switch is\n"
         "turned off with --no-NAME. See box-policy(5).");
    for (int id = 0; id < OPT_COUNT; id++) {
        if (!text_is(topic, option_table[id].topic))
            printf("\n%s\n", topic = option_table[id].topic);
        print_option(id);
    }
    puts("\nExample: box run --allow-net example.com --deny-read '**/.env' make test");
    return 0;
}

static int help_overview(void)
{
    puts("box runs a coding agent in a sandbox around one project folder.\n\n"
         "  box [PATH]       start the project's box or attach to it; Ctrl-\\ detaches\n"
         "  box -p PROMPT    run one prompt and print the answer\n"
         "  box run CMD...   run one command in a throw-away box, without network\n"
         "  box exec CMD...  run a command in the project's box\n"
         "  box menu (-m)    watch and pick boxes\n\n"
         "  Boxes      ls (-l), attach (-a), stop, rm, create\n"
         "  Changes    diff, undo, snapshot\n"
         "  Jobs       shell, ps, logs, wait, kill, send, screen\n"
         "  Network    allow, deny, port\n"
         "  Oversight  asks, approve, reject, events\n"
         "  Policy     explain, config, trust, doctor\n"
         "  Programs   fs, mcp\n\n"
         "Options: --agent NAME, -d start detached, -H show your home, -x the display,\n"
         "         -v SRC:DST[:ro|rw] a path, --allow-net HOSTS, --sealed hide API keys.\n"
         "More: box help COMMAND, box help start, box help policy, man box.");
    return 0;
}

static void print_subcommands(const struct command *parent)
{
    autostrv struct strv words = {0};
    command_list(parent, &words);
    strv_each (word, &words)
        printf("  %-9s %s\n", word, command_find(parent, word)->summary);
    puts("");
}

static const char *flag_help(const struct command *command, enum flag_id id)
{
    for (size_t i = 0; i < COUNT(command->own); i++)
        if (command->own[i].help && command->own[i].id == id)
            return command->own[i].help;
    return flag_table[id].help;
}

static int help_in_full(const struct command *command)
{
    printf("usage: box%s%s%s%s\n\n%c%s.\n\n", *command->name ? " " : "", command->name,
           *command->usage ? " " : "", command->usage, command->summary[0] - 'a' + 'A',
           command->summary + 1);
    if (command->traits & HAS_SUBCOMMANDS)
        print_subcommands(command);
    for (int id = 0; id < FLAG_COUNT; id++)
        if (args_takes_flag(command, id))
            print_flag(flag_table[id].letter, flag_table[id].name, flag_table[id].value,
                       flag_help(command, id));
    if (command->options)
        puts("");
    for (int id = 0; id < OPT_COUNT; id++)
        if (id == OPT_TENANT || (command->options & UINT64_C(1) << id))
            print_option(id);
    puts("");
    if (command->traits & HAS_SUBCOMMANDS)
        printf("`box help %s SUBCOMMAND` shows the operands and flags of each.\n", command->name);
    if (command->traits & TAKES_POLICY)
        puts("`box help policy` lists the other policy options.");
    printf("Example: %s\n", command->example);
    return 0;
}

int help_command(const struct command *command)
{
    return command == command_table ? help_overview() : help_in_full(command);
}

int cmd_help(struct cli *cli)
{
    autofree char *topic = strv_join(&cli->words, " ");
    if (!cli->words.count)
        return help_overview();
    if (text_is(topic, "policy"))
        return help_policy();
    if (text_is(topic, "start"))
        return help_in_full(command_table);
    const struct command *command = command_find(NULL, cli->words.items[0]);
    if (command && cli->words.count > 1)
        command = command_find(command, cli->words.items[1]);
    if (!command)
        return misuse(cli, "there is no help on '%s'; `box --help` lists the commands", topic);
    return help_in_full(command);
}
