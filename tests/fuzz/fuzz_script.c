/* A command line gives a bounded list of commands; and quoted as one word, it is only that word. */
#include "fuzz.h"

#include "base/text.h"
#include "profiles/builtin.h"
#include "session/guard/risk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static cJSON *lists;
    lists = lists ? lists : builtin_load("risks");
    autofree char *line = xstrndup((const char *)data, strnlen((const char *)data, size));
    autofree char *why = NULL;
    autoscript struct script script = {.lists = lists}, quoted = {.lists = lists};
    script_add_line(&script, line);
    assert(script.count <= SCRIPT_COMMANDS_MAX);
    for (size_t i = 0; i < script.count; i++)
        assert(script.commands[i].words.count);
    assert((risk_of(&(struct guard_call){.tool = "exec"}, &script, &why) == RISK_HIGH) == !!why);

    autobuf struct buf echo = {0};
    buf_add_text(&echo, "echo '");
    for (const char *c = line; *c; c++)
        buf_add(&echo, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    buf_add_char(&echo, '\'');
    script_add_line(&quoted, echo.data);
    assert(quoted.count == 1 && !quoted.does_more && quoted.commands->words.count == 2);
    assert(text_is(quoted.commands->words.items[1], line));
    return 0;
}
