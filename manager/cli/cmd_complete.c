/* box __complete: what the shells' completion scripts ask.
 *
 * It gets the words after `box`, the last one being typed, and prints a candidate per line. A last
 * line of ":files", ":folders" or ":commands" asks the shell to add those. */
#include "cli/args.h"

#include "base/text.h"
#include "cli/snapshots.h"
#include "sandbox/plan/layers.h"
#include "sandbox/policy/tenant.h"

#include <stdio.h>
#include <string.h>

static void add_boxes(const struct places *places, struct strv *found)
{
    autorecords struct records all = {0};
    struct error unused;
    registry_list(places, &all, &unused);
    for (size_t i = 0; i < all.count; i++)
        strv_add(found, record_name(&all.items[i]));
}

static void add_flags(const struct command *command, struct strv *found)
{
    for (int id = 0; id < FLAG_COUNT; id++)
        if (args_takes_flag(command, id))
            strv_add_owned(found, xformat("--%s", flag_table[id].name));
    for (int id = 0; id < OPT_COUNT; id++) {
        if (args_takes_option(command, id))
            strv_add_owned(found, xformat("--%s", option_table[id].flag));
        if (args_takes_option(command, id) && !option_table[id].value &&
            !text_starts(option_table[id].flag, "no-"))
            strv_add_owned(found, xformat("--no-%s", option_table[id].flag));
    }
    if (command->traits & TAKES_POLICY)
        strv_split(found, "--net --no-net", ' ');
    if (command == command_table)
        strv_add(found, "--rm");
}

static bool is_flag(const char *word, const char *name, char letter)
{
    return word[0] == '-' &&
           (word[1] == '-' ? text_is(word + 2, name) : letter && word[1] == letter && !word[2]);
}

/* If `word` is a flag that takes a value: adds the values, and returns what the shell is to add. */
static const char *add_values(const struct places *places, const char *word, struct strv *found)
{
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!flag_table[id].value || !is_flag(word, flag_table[id].name, flag_table[id].letter))
            continue;
        if (id == FLAG_BOX)
            add_boxes(places, found);
        return id == FLAG_POLICY || id == FLAG_MANIFEST ? ":files" : "";
    }
    for (int id = 0; id < OPT_COUNT; id++) {
        const struct option_def *option = &option_table[id];
        if (!option->value || !is_flag(word, option->flag, option->letter))
            continue;
        if (id == OPT_AGENT)
            agent_names(places, found);
        if (id == OPT_PROFILE)
            layers_profile_names(places, found);
        if (id == OPT_APPROVAL)
            strv_split(found, "yolo manual smart tenant_isolation", ' ');
        if (id == OPT_LOGIN)
            strv_split(found, option->value, '|');
        return option->type == TYPE_PATHS || option->type == TYPE_VOLUMES ? ":files" : "";
    }
    return NULL;
}

static void add_help_topics(const struct strv *words, struct strv *found)
{
    const struct command *parent = words->count == 1 ? command_find(NULL, words->items[0]) : NULL;
    if (!words->count)
        strv_split(found, "start policy", ' ');
    if (!words->count || parent)
        command_list(parent, found);
}

static const char *add_operands(struct cli *line, const struct places *places, struct strv *found)
{
    const struct command *command = line->command;
    size_t given = line->words.count - args_first_operand(command);
    if (command->traits & RUNS_WORDS)
        return given ? ":files" : ":commands";
    if ((command->traits & HAS_SUBCOMMANDS) && !given)
        command_list(command, found);
    if (given >= command->max_words)
        return "";
    if (given < command->snapshots) {
        snapshots_add_names(line, found);
        return "";
    }
    for (int id = 0; (command->traits & NAMES_KEY) && !given && id < OPT_COUNT; id++)
        strv_add(found, option_table[id].key);
    if (command->traits & NAMES_BOX)
        add_boxes(places, found);
    if (command->run == cmd_help)
        add_help_topics(&line->words, found);
    if (command == command_table)
        command_list(NULL, found);
    return command->traits & NAMES_FILES    ? ":files"
           : command->traits & NAMES_FOLDER ? ":folders"
                                            : "";
}

int cmd_complete(struct cli *cli)
{
    autostrv struct strv before = {0}, found = {0};
    strv_add(&before, "box");
    strv_extend(&before, &cli->words);
    autofree char *typed = xstrdup(cli->words.count ? before.items[before.count - 1] : "");
    if (cli->words.count)
        strv_remove(&before, before.count - 1);
    struct cli line = {0};
    args_parse(&line, before.items);
    tenant_choose(&cli->op.places, &line.op.policy, &line.err);
    line.op.places = cli->op.places;
    bool past_options =
        strv_has(&before, "--") || ((line.command->traits & RUNS_WORDS) && line.words.count);
    const char *more =
        past_options ? NULL : add_values(&cli->op.places, before.items[before.count - 1], &found);
    if (!more && typed[0] == '-' && !past_options)
        add_flags(line.command, &found);
    else if (!more)
        more = add_operands(&line, &cli->op.places, &found);
    strv_sort(&found);
    for (size_t i = 0; i < found.count; i++) {
        autofree char *safe = text_escape(found.items[i]);
        if (text_starts(safe, typed) && text_is(safe, found.items[i]) && safe[0] != ':' &&
            !(i && text_is(safe, found.items[i - 1])))
            puts(safe);
    }
    if (more && *more)
        puts(more);
    policy_free(&line.op.policy);
    strv_free(&line.words);
    strv_free(&line.rest);
    return 0;
}
