/* Any command line gives a bounded list of commands. Quoted as one word, it is only that word. */
#include "fuzz.h"

#include "base/text.h"
#include "profiles/builtin.h"
#include "session/guard/risk.h"

static void check_as_line(const cJSON *lists, const char *line)
{
    autoscript struct script script = {.lists = lists};
    script_add_line(&script, line);

    assert(script.count <= SCRIPT_COMMANDS_MAX);
    for (size_t i = 0; i < script.count; i++)
        assert(script.commands[i].words.count);

    /* A high risk, and only that, comes with a reason. */
    struct guard_call call = {.tool = "exec"};
    autofree char *why = NULL;
    enum risk risk = risk_of(&call, &script, &why);
    assert((risk == RISK_HIGH) == (why != NULL));
}

static void check_as_quoted_word(const cJSON *lists, const char *word)
{
    autobuf struct buf line = {0};
    buf_add_text(&line, "echo '");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buf_add_text(&line, "'\\''");
        else
            buf_add_char(&line, *at);
    }
    buf_add_char(&line, '\'');

    autoscript struct script script = {.lists = lists};
    script_add_line(&script, line.data);

    assert(script.count == 1);
    assert(!script.has_shell_syntax);
    assert(script.commands[0].words.count == 2);
    assert(text_is(script.commands[0].words.items[1], word));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static cJSON *lists;
    if (!lists)
        lists = builtin_load("risks");

    const char *bytes = (const char *)data;
    autofree char *text = xstrndup(bytes, strnlen(bytes, size));
    check_as_line(lists, text);
    check_as_quoted_word(lists, text);
    return 0;
}
