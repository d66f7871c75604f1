/* The help, from the tables of commands and options. */
#include "main/args.h"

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
    print_flag(option->letter, option->flag, option->value, option->help);
}

static int help_policy(void)
{
    const char *topic = "";
    puts("Policy options. In JSON and `box config` the key is the flag with _ for -, except\n"
         "that --volume, --secret and --host-port take a final s. A switch is turned off\nwith "
         "--no-NAME. See box-policy(5).");
    for (int id = 0; id < OPT_COUNT; id++) {
        if (!text_is(topic, option_table[id].topic))
            printf("\n%s\n", topic = option_table[id].topic);
        print_option(id);
    }
    return 0;
}

static int help_overview(void)
{
    static const struct {
        const char *topic, *commands;
    } others[] = {
        {"Boxes", "ls (-l), stop, rm, create, config"},
        {"Undo", "diff, undo, snapshot"},
        {"Jobs", "shell, ps, logs, wait, kill, send, screen"},
        {"Programs", "fs, mcp"},
        {"Network", "allow, deny, asks, approve, reject, port, events"},
        {"Policy", "explain, trust, doctor"},
    };
    puts("box runs a coding agent in a sandbox around one project folder.\n\n"
         "  box [PATH]       start the project's box or attach to it; Ctrl-\\ detaches\n"
         "  box -p PROMPT    run one prompt and print the answer\n"
         "  box run CMD...   run one command in a throw-away box, without network\n"
         "  box exec CMD...  run a command in the project's box\n"
         "  box attach (-a)  attach to a running agent\n"
         "  box menu (-m)    watch and pick boxes\n");
    for (size_t i = 0; i < COUNT(others); i++)
        printf("  %-8s %s\n", others[i].topic, others[i].commands);
    puts("\nOptions: -d detached, -H home, -x display, -v SRC:DST[:ro|rw], --agent NAME,\n"
         "         --allow-net HOSTS, --sealed.\n"
         "More: box help start, box help policy, box COMMAND --help, man box.");
    return 0;
}

static int help_in_full(const struct command *command)
{
    printf("usage: box %s%s%s\n\n%c%s.\n\n", command->name, *command->name ? " " : "",
           command->usage, command->summary[0] - 'a' + 'A', command->summary + 1);
    for (int id = 0; id < FLAG_COUNT; id++)
        if (args_takes_flag(command, id))
            print_flag(flag_table[id].letter, flag_table[id].name, flag_table[id].value,
                       flag_table[id].help);
    for (int id = 0; id < OPT_COUNT; id++) {
        const struct option_def *option = &option_table[id];
        bool is_common =
            (command->traits & JOB_STATUS)
                ? id == OPT_CWD || id == OPT_ENV || id == OPT_TIMEOUT
                : (option->letter && id != OPT_ENV) || id == OPT_AGENT || id == OPT_DETACH_KEY;
        if ((is_common || id == OPT_TENANT) && args_takes_option(command, id))
            print_option(id);
    }
    if (command->traits & TAKES_POLICY)
        puts("\n`box help policy` lists the other policy options.");
    printf("\nExample: %s\n", command->example);
    return 0;
}

int help_command(const struct command *command)
{
    return command == command_table ? help_overview() : help_in_full(command);
}

int cmd_help(struct cli *cli)
{
    const char *topic = cli->words.count ? cli->words.items[0] : NULL;
    if (!topic)
        return help_overview();
    if (text_is(topic, "policy"))
        return help_policy();
    for (const struct command *command = command_table; command->run; command++)
        if (text_is(*command->name ? command->name : "start", topic))
            return help_in_full(command);
    return misuse(cli, "there is no help on '%s'; `box --help` lists the commands", topic);
}
