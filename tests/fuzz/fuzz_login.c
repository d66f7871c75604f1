/* Whatever a box writes into a login file, the part that is shared has nothing that an agent would
 * run or expand, and passes unchanged when it is written out and validated again. */
#include "fuzz.h"

#include "profiles/builtin.h"
#include "sandbox/agent/login_fields.h"
#include "sandbox/home/login_file.h"

#define OWNER "box-user"
#define SPECIAL_CHARACTERS "!$`{}\\\"'\n"

static void check_plain(const cJSON *value)
{
    if (cJSON_IsString(value))
        assert(!strpbrk(value->valuestring, SPECIAL_CHARACTERS));

    const cJSON *child;
    cJSON_ArrayForEach (child, value)
        check_plain(child);
}

/* Returns the parts of the entries that may be shared. */
static cJSON *keep_shared(const cJSON *format, const cJSON *entries)
{
    cJSON *shared = cJSON_CreateObject();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        autoverdict struct login_verdict verdict = {0};
        login_fields_check(format, entry->string, entry, &verdict);
        json_set(shared, entry->string, TAKE(verdict.shared));
    }
    return shared;
}

static void check_file(const cJSON *format, const struct buf *text)
{
    autojson cJSON *entries = login_file_parse(format, OWNER, text);
    autojson cJSON *shared = keep_shared(format, entries);
    check_plain(shared);

    autobuf struct buf printed = {0};
    login_file_print(format, OWNER, shared, &printed);
    autojson cJSON *parsed = login_file_parse(format, OWNER, &printed);
    autojson cJSON *shared_again = keep_shared(format, parsed);
    assert(login_entries_equal(parsed, shared_again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"agents/pi", "agents/claude", "agents/codex",
                                        "agents/gemini", "agents/opencode"};
    static cJSON *profiles[COUNT(names)];

    autobuf struct buf text = {0};
    buf_add(&text, data, size);
    check_file(NULL, &text);

    for (size_t i = 0; i < COUNT(names); i++) {
        if (!profiles[i])
            profiles[i] = builtin_load(names[i]);

        const cJSON *formats = json_get(json_get(profiles[i], "login"), "formats");
        const cJSON *format;
        cJSON_ArrayForEach (format, formats)
            check_file(format, &text);
    }
    return 0;
}
