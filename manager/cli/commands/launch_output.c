#include "cli/commands/launch_output.h"

#include "base/text.h"
#include "cli/output.h"

#include <stdio.h>

void print_launch(const struct strv *argv, bool as_json)
{
    if (as_json) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_strings(json, "argv", argv);
        print_json(json);
        return;
    }

    for (size_t i = 0; i < argv->count; i++) {
        autofree char *word = text_quote(argv->items[i]);
        if (i > 0)
            fputs(text_starts(word, "--") ? " \\\n  " : " ", stdout);
        fputs(word, stdout);
    }
    putchar('\n');
}
