#include "cli/args.h"

#include "base/text.h"
#include "sandbox/policy/net_options.h"

#include <string.h>

struct parser {
    struct cli *cli;
    char **next;
    const char *folder; /* the word that stood where a command could have */
};

bool args_takes_option(const struct command *command, enum option_id id)
{
    return (command->traits & TAKES_POLICY) || id == OPT_TENANT ||
           (id == OPT_DETACH_KEY && (command->traits & TAKES_DETACH_KEY));
}

bool args_takes_flag(const struct command *command, int id)
{
    if (id == FLAG_POLICY && (command->traits & TAKES_POLICY))
        return true;
    return id == FLAG_HELP || id == FLAG_STATUS_FD || (command->flags & UINT64_C(1) << id);
}

size_t args_first_operand(const struct command *command)
{
    return strchr(command->name, ' ') ? 1 : 0;
}

/* `attached` is what follows `=` or the letter, or NULL. */
static const char *take_value(struct parser *parser, const char *shown, const char *name,
                              const char *attached)
{
    if (attached)
        return attached;
    if (!*parser->next)
        error_set(&parser->cli->err, "%s needs a value: %s %s", shown, shown, name);
    return *parser->next ? *parser->next++ : NULL;
}

static int set_flag(struct parser *parser, int id, const char *shown, const char *attached)
{
    const char *name = flag_table[id].value;
    if (name && parser->cli->flags[id])
        return fail(&parser->cli->err, "%s is given twice; keep one", shown);
    parser->cli->flags[id] = name ? take_value(parser, shown, name, attached) : "";
    return parser->cli->flags[id] ? 0 : -1;
}

static int set_option(struct parser *parser, int id, const char *shown, const char *attached)
{
    const struct option_def *option = &option_table[id];
    struct cli *cli = parser->cli;
    const char *value = option->value ? take_value(parser, shown, option->value, attached)
                        : text_starts(shown, "--no-") && !text_is(shown + 2, option->flag) ? "false"
                                                                                           : "true";
    autostrv struct strv values = {0};
    if (!value)
        return -1;
    if (option_takes_commas(id))
        strv_split(&values, value, ',');
    if (!values.count)
        strv_add(&values, value);
    strv_each (each, &values)
        if (id == OPT_ALLOW_NET && net_is_switch(each))
            return fail(&cli->err,
                        "%s takes hosts; --net gives the host's network, and --no-net none", shown);
    strv_each (each, &values)
        if (policy_add(&cli->op.policy, id, each, "flag", &cli->err) < 0)
            return fail_in(&cli->err, "%s", shown);
    return 0;
}

static int unknown(struct cli *cli, const char *shown)
{
    const char *nearest = NULL;
    unsigned best = strlen(shown) > 5 ? 3 : 0;
    for (int id = 0; id < FLAG_COUNT + OPT_COUNT; id++) {
        const char *name =
            id < FLAG_COUNT ? flag_table[id].name : option_table[id - FLAG_COUNT].flag;
        unsigned distance = text_distance(shown + 2, name);
        if (distance < best) {
            best = distance;
            nearest = name;
        }
    }
    if (nearest)
        return fail(&cli->err, "unknown option %s; did you mean --%s?", shown, nearest);
    return fail(&cli->err, "unknown option %s; `box --help` lists them", shown);
}

static int set_command(struct cli *cli, const struct command *command)
{
    if (cli->command != command_table && cli->command != command)
        return fail(&cli->err, "`%s` and `%s` are two commands; keep one", cli->command->name,
                    command->name);
    cli->command = command;
    return 0;
}

/* One option, as "--name" or "-x". Returns 1 if it took the attached text as its value. */
static int apply(struct parser *parser, const char *shown, const char *attached)
{
    struct cli *cli = parser->cli;
    bool is_long = shown[1] == '-';
    int flag = -1;
    for (const struct command *command = command_table; command->run; command++)
        if (text_is(command->alias, shown))
            return set_command(cli, command);
    if (text_is(shown, "--net") || text_is(shown, "--no-net"))
        return policy_add(&cli->op.policy, OPT_ALLOW_NET,
                          text_is(shown, "--net") ? "true" : "false", "flag", &cli->err);
    /* Where two share a letter, the command's own wins. */
    for (int id = 0; id < FLAG_COUNT; id++)
        if ((is_long ? text_is(flag_table[id].name, shown + 2)
                     : flag_table[id].letter == shown[1]) &&
            (flag < 0 || args_takes_flag(cli->command, id)))
            flag = id;
    if (flag >= 0)
        return set_flag(parser, flag, shown, attached) < 0 ? -1 : flag_table[flag].value != NULL;
    for (int id = 0; id < OPT_COUNT; id++) {
        const struct option_def *option = &option_table[id];
        bool negated =
            !option->value && text_starts(shown, "--no-") && text_is(option->flag, shown + 5);
        if (is_long ? negated || text_is(option->flag, shown + 2) : option->letter == shown[1])
            return set_option(parser, id, shown, attached) < 0 ? -1 : option->value != NULL;
    }
    return unknown(cli, shown);
}

static int parse_option(struct parser *parser, const char *word)
{
    if (word[1] == '-') {
        const char *equals = strchr(word, '=');
        autofree char *name = xstrndup(word, strcspn(word, "="));
        int took = apply(parser, name, equals ? equals + 1 : NULL);
        return took == 0 && equals ? fail(&parser->cli->err, "%s takes no value", name) : took;
    }
    int took = 0;
    for (const char *letter = word + 1; *letter && took == 0; letter++)
        took = apply(parser, (char[]){'-', *letter, '\0'}, letter[1] ? letter + 1 : NULL);
    return took;
}

static void take_rest(struct parser *parser, struct strv *into)
{
    while (*parser->next)
        strv_add(into, *parser->next++);
}

static void parse_operand(struct parser *parser, const char *word)
{
    struct cli *cli = parser->cli;
    bool may_be_command = cli->command == command_table && !cli->words.count;
    const struct command *command = may_be_command ? command_find(NULL, word) : NULL;
    if (command) {
        cli->command = command;
        return;
    }
    if (may_be_command)
        parser->folder = word;
    strv_add(&cli->words, word);
    if (cli->command->traits & RUNS_WORDS)
        take_rest(parser, &cli->words);
}

static int lacks_subcommand(struct cli *cli)
{
    autostrv struct strv names = {0};
    command_list(cli->command, &names);
    autofree char *choices = strv_join(&names, ", ");
    if (!cli->words.count)
        return fail(&cli->err, "`box %s` needs a subcommand; it has %s", cli->command->name,
                    choices);
    return fail(&cli->err, "`box %s` has no '%s'; it has %s", cli->command->name,
                cli->words.items[0], choices);
}

static int check_words(struct cli *cli)
{
    const struct command *command = cli->command;
    size_t first = args_first_operand(command), count = cli->words.count - first;
    autofree char *usage = xformat("box%s%s%s%s", *command->name ? " " : "", command->name,
                                   *command->usage ? " " : "", command->usage);
    if (count < command->min_words)
        return fail(&cli->err, "too few arguments; usage: %s", usage);
    if (count > command->max_words)
        return fail(&cli->err, "too many arguments, from '%s' on; usage: %s",
                    cli->words.items[first + command->max_words], usage);
    return 0;
}

static int check_fit(struct cli *cli)
{
    const struct command *command = cli->command;
    const char *space = *command->name ? " " : "", *stray = NULL;
    if ((command->traits & HAS_SUBCOMMANDS) && (cli->words.count || command->min_words))
        return lacks_subcommand(cli);
    if (cli->flags[FLAG_FORCE] && args_takes_flag(command, FLAG_FOLLOW))
        cli->flags[FLAG_FOLLOW] = TAKE(cli->flags[FLAG_FORCE]); /* `box -f logs` */
    for (int id = 0; id < FLAG_COUNT; id++)
        if (cli->flags[id] && !args_takes_flag(command, id))
            stray = flag_table[id].name;
    for (size_t i = 0; i < cli->op.policy.count; i++)
        if (!args_takes_option(command, cli->op.policy.rules[i].option))
            stray = option_table[cli->op.policy.rules[i].option].flag;
    if (stray)
        return fail(&cli->err, "`box%s%s` takes no --%s; `box%s%s --help` shows what it does take",
                    space, command->name, stray, space, command->name);
    return check_words(cli);
}

/* A mistyped command passes for a folder, and its own arguments then fit nothing. */
static int blame_slip(const struct parser *parser)
{
    struct cli *cli = parser->cli;
    bool may_name_a_box = cli->command != command_table && cli->words.count == 1;
    const char *meant =
        parser->folder && !may_name_a_box ? start_meant_command(cli, parser->folder) : NULL;
    return meant ? fail(&cli->err, "'%s' is no command and no folder; did you mean `box %s`?",
                        parser->folder, meant)
                 : -1;
}

int args_parse(struct cli *cli, char **argv)
{
    struct parser parser = {.cli = cli, .next = *argv ? argv + 1 : argv};
    struct error first = {0};
    cli->command = cli->commands = command_table;
    /* Parsing goes on after an error, since the command decides the exit status. */
    while (*parser.next) {
        const char *word = *parser.next++;
        if (text_is(word, "--"))
            take_rest(&parser, cli->command == command_table ? &cli->rest : &cli->words);
        else if (word[0] != '-' || !word[1])
            parse_operand(&parser, word);
        else if (parse_option(&parser, word) < 0 && !*first.text)
            first = cli->err;
    }
    const struct command *subcommand = (cli->command->traits & HAS_SUBCOMMANDS) && cli->words.count
                                           ? command_find(cli->command, cli->words.items[0])
                                           : NULL;
    if (subcommand)
        cli->command = subcommand;
    cli->err = first;
    if (!*first.text && (cli->flags[FLAG_HELP] || check_fit(cli) == 0))
        return 0;
    return blame_slip(&parser);
}
