#include "session/guard/script.h"

#include "base/buf.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct reader {
    struct script *script;
    unsigned depth;
    const char *at;
    struct script_command command;
    struct strv documents; /* the words that end the here-documents of this line */
};

static void add_line(struct script *script, const char *line, unsigned depth);

bool script_is_listed(const cJSON *patterns, const char *word)
{
    const cJSON *pattern;
    cJSON_ArrayForEach (pattern, patterns)
        if (fnmatch(pattern->valuestring, word, 0) == 0)
            return true;
    return false;
}

static bool is_assignment(const char *word)
{
    size_t name = strspn(word, NAME_CHARACTERS);
    return name && word[name] == '=';
}

/* What follows a shell's -c, or NULL. */
static const char *shell_line(char *const *arguments)
{
    bool has_flag = false;
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        if (word[0] != '-' && has_flag)
            return word;
        has_flag |= word[0] == '-' && word[1] != '-' && strchr(word, 'c');
    }
    return NULL;
}

static void add_command(struct script *script, char *const *words, bool is_piped, unsigned depth)
{
    if (!*words)
        return;
    if (script->count == SCRIPT_COMMANDS_MAX || depth > SCRIPT_DEPTH_MAX) {
        script->is_cut = true;
        return;
    }
    script->commands = xresize(script->commands, script->count + 1, sizeof(*script->commands));
    struct script_command *command = &script->commands[script->count++];
    *command = (struct script_command){.is_piped = is_piped};
    for (char *const *word = words; *word; word++)
        strv_add(&command->words, *word);
    const char *program = path_name(*words++);
    const char *line = shell_line(words);
    if (line && script_is_listed(json_get(script->lists, "shells"), program))
        add_line(script, line, depth + 1);
    if (!script_is_listed(json_get(script->lists, "wrappers"), program))
        return;
    while (*words &&
           (strchr("-{", **words) || isdigit((uint8_t) * *words) || is_assignment(*words)))
        words++;
    add_command(script, words, false, depth + 1);
}

/* At $( or a backquote. */
static void read_substitution(struct reader *reader, struct buf *word)
{
    bool is_backquote = *reader->at == '`';
    const char *start = reader->at + (is_backquote ? 1 : 2), *end = start;
    for (int open = 1; *end; end++) {
        open += is_backquote ? -(*end == '`') : (*end == '(') - (*end == ')');
        if (open == 0)
            break;
    }
    autofree char *inner = xstrndup(start, (size_t)(end - start));
    if (is_backquote || *inner != '(') /* else arithmetic */
        add_line(reader->script, inner, reader->depth + 1);
    buf_add_text(word, "$(...)");
    reader->at = end + (*end != 0);
}

static void read_word(struct reader *reader, struct buf *word)
{
    struct script *script = reader->script;
    char quote = 0;
    while (*reader->at && (quote || !strchr(" \t\n;&|()<>", *reader->at))) {
        char c = *reader->at;
        bool is_live = quote != '\'';
        script->does_more |= is_live && (c == '$' || c == '`');
        script->has_patterns |= !quote && strchr("*?[{", c);
        if (is_live && (c == '`' || text_starts(reader->at, "$("))) {
            read_substitution(reader, word);
            continue;
        }
        reader->at++;
        if (quote ? c == quote : c == '"' || c == '\'')
            quote = (char)(quote ? 0 : c);
        else if (!is_live || c != '\\' || !*reader->at)
            buf_add_char(word, c);
        else if (*reader->at++ != '\n')
            buf_add_char(word, reader->at[-1]);
    }
    script->does_more |= quote != 0;
}

static void read_redirection(struct reader *reader)
{
    autofree char *sign = xstrndup(reader->at, strspn(reader->at, "<>&|"));
    autobuf struct buf target = {0};
    reader->at += strlen(sign);
    reader->at += text_is(sign, "<<") && *reader->at == '-';
    reader->at += strspn(reader->at, " \t");
    read_word(reader, &target);
    const char *name = buf_text(&target);
    if (text_is(sign, "<<"))
        strv_add(&reader->documents, name);
    bool joins_outputs = text_is(sign, ">&") && (text_is(name, "1") || text_is(name, "2"));
    bool discards = text_is(sign, ">") && text_is(name, "/dev/null");
    reader->script->does_more |= !joins_outputs && !discards;
}

static void skip_documents(struct reader *reader)
{
    strv_each (last, &reader->documents) {
        for (bool ended = false; *reader->at && !ended;) {
            reader->at += strspn(reader->at, "\t");
            autofree char *line = xstrndup(reader->at, strcspn(reader->at, "\n"));
            reader->at += strlen(line);
            reader->at += *reader->at == '\n';
            ended = text_is(line, last);
        }
    }
    strv_free(&reader->documents);
}

static void end_command(struct reader *reader, bool pipes)
{
    struct script_command *command = &reader->command;
    add_command(reader->script, strv_argv(&command->words), command->is_piped, reader->depth);
    command->is_piped = pipes || (command->is_piped && !command->words.count);
    strv_free(&command->words);
}

static void read_argument(struct reader *reader)
{
    static const char *const keywords[] = {"!",    "{",  "}",     "if",    "then", "elif",
                                           "else", "fi", "while", "until", "do",   "done"};
    autobuf struct buf word = {0};
    read_word(reader, &word);
    bool is_syntax = is_assignment(buf_text(&word));
    for (size_t i = 0; i < COUNT(keywords); i++)
        is_syntax |= text_is(buf_text(&word), keywords[i]);
    if (is_syntax && !reader->command.words.count)
        reader->script->does_more = true;
    else
        strv_add(&reader->command.words, buf_text(&word));
}

static void add_line(struct script *script, const char *line, unsigned depth)
{
    struct reader reader = {.script = script, .depth = depth, .at = line};
    script->is_cut |= depth > SCRIPT_DEPTH_MAX;
    while (*reader.at && !script->is_cut) {
        char c = *reader.at;
        const char *sign = reader.at + strspn(reader.at, "0123456789");
        if (c == ' ' || c == '\t') {
            reader.at++;
        } else if (text_starts(reader.at, "\\\n")) {
            reader.at += 2;
        } else if (c == '#') {
            reader.at += strcspn(reader.at, "\n");
        } else if (*sign == '<' || *sign == '>') {
            reader.at = sign;
            read_redirection(&reader);
        } else if (strchr("\n;&|()", c)) {
            bool is_or = text_starts(reader.at, "||");
            script->does_more |= c == '('; /* which may define a function */
            reader.at += 1 + is_or;
            end_command(&reader, c == '|' && !is_or);
            if (c == '\n')
                skip_documents(&reader);
        } else {
            read_argument(&reader);
        }
    }
    end_command(&reader, false);
    strv_free(&reader.documents);
}

void script_add_words(struct script *script, const struct strv *words)
{
    add_command(script, strv_argv(words), false, 0);
}

void script_add_line(struct script *script, const char *line)
{
    add_line(script, line, 0);
}

void script_free(struct script *script)
{
    for (size_t i = 0; i < script->count; i++)
        strv_free(&script->commands[i].words);
    free(script->commands);
    *script = (struct script){0};
}
