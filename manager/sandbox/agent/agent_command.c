/* An agent's command line, from the forms in its profile. */
#include "sandbox/agent/agent.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/agent/sealed.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROMPT_MAX = 128 * 1024 - 64, /* the kernel's limit for one argument, less room for a prefix */
    SEARCHED_MAX = 100000         /* entries of the history, in the search for one conversation */
};

/* Puts the values of `holes` (NAME=VALUE) in a word. A value is never searched for holes. */
static char *filled(const char *word, const struct strv *holes)
{
    autobuf struct buf out = {0};
    while (*word) {
        size_t len = *word == '{' ? strcspn(word, "}") : 0;
        autofree char *name = len && word[len] ? xstrndup(word, len + 1) : NULL;
        const char *value = name ? strv_get(holes, name) : NULL;
        if (value)
            buf_add_text(&out, value);
        else
            buf_add_char(&out, *word);
        word += value ? len + 1 : 1;
    }
    return buf_take(&out);
}

static char *prepared_prompt(const struct agent *agent, const struct agent_call *call)
{
    const char *prompt = call->prompt ? call->prompt : "";
    const char *prefix =
        call->piped_input ? json_string(agent->json, "prompt_after_input", "") : "";
    if (!*prefix && *prompt && strchr(json_string(agent->json, "prompt_escape", ""), *prompt))
        prefix = " ";
    return xformat("%s%s", prefix, prompt);
}

/* A UUID stands for itself, and any other name always gives the same one. */
static char *as_uuid(const char *name)
{
    static const char form[] = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx", hex[] = "0123456789abcdef";
    bool is_one = strlen(name) == strlen(form);
    for (size_t i = 0; is_one && form[i]; i++)
        is_one =
            form[i] == '-' ? name[i] == '-' : strchr("0123456789abcdefABCDEF", name[i]) != NULL;
    if (is_one)
        return xstrdup(name);
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    sha256_update(&hash, strlen(name), (const uint8_t *)name);
#if NETTLE_VERSION_MAJOR < 4
    sha256_digest(&hash, sizeof(digest), digest);
#else
    sha256_digest(&hash, digest);
#endif
    char *uuid = xstrdup(form);
    for (size_t i = 0, used = 0; uuid[i]; i++)
        if (uuid[i] == 'x')
            uuid[i] = hex[digest[used++] & 15];
    return uuid;
}

static bool has_match(int dir, char *const *patterns, size_t *budget)
{
    autostrv struct strv names = {0};
    if (dir < 0 || dir_list(dir, *budget, &names) < 0)
        return false;
    *budget -= names.count;
    strv_each (name, &names) {
        if (fnmatch(patterns[0], name, 0) != 0)
            continue;
        autoclose int inner = patterns[1] ? dir_open(dir, name) : -1;
        if (!patterns[1] || has_match(inner, patterns + 1, budget))
            return true;
    }
    return false;
}

static bool session_exists(const struct agent *agent, const struct agent_call *call,
                           const struct strv *holes)
{
    autofree char *pattern = filled(json_string(agent->json, "session_file", ""), holes);
    autofree char *path =
        path_join(call->project, call->sealed ? ".box/sessions/" SEALED_STATE : ".box/sessions");
    autostrv struct strv parts = {0};
    strv_split(&parts, pattern, '/');
    autoclose int dir = parts.count ? dir_open(AT_FDCWD, path) : -1;
    size_t budget = SEARCHED_MAX;
    return has_match(dir, parts.items, &budget);
}

/* Chooses between starting the conversation and going on with it. */
static int session_words(const struct agent *agent, const struct agent_call *call,
                         struct strv *holes, struct strv *words, struct error *err)
{
    const char *given = call->session_id;
    autofree char *id = json_bool(agent->json, "session_uuid") ? as_uuid(given) : xstrdup(given);
    autofree char *start = xstrndup(id, strnlen(id, 8));
    strv_set(holes, "{id}", id);
    strv_set(holes, "{id8}", start);
    if (session_exists(agent, call, holes))
        json_strings(agent->json, "resume_args", words);
    if (!words->count)
        json_strings(agent->json, "session_args", words);
    if (!words->count && json_get(agent->json, "resume_args"))
        return fail(err,
                    "%s names its conversations itself, and has none called %s in this box; give "
                    "an id that it has printed, or leave --session-id out",
                    agent->name, given);
    return 0;
}

/* The words that one word of a form stands for. */
static void expand(const struct agent *agent, const struct agent_call *call, const char *word,
                   const struct strv *session, struct strv *words)
{
    if (text_is(word, "{session}")) {
        strv_extend(words, session);
    } else if (!text_is(word, "{box}")) {
        strv_add(words, word);
    } else if (call->confined) {
        json_strings(agent->json, "confined_args", words);
        if (call->prompt)
            json_strings(agent->json, "unattended_args", words);
        if (call->briefing)
            json_strings(json_get(agent->json, "briefing"), "args", words);
    }
}

/* Runs the rest of the command with the piped input and then the prompt, which stays an argument of
 * the shell, on its standard input. */
static void add_feeder(const char *prompt, struct strv *argv)
{
    const char *words[] = {"/bin/sh", "-c", "p=$1; shift; { cat; printf %s \"$p\"; } | \"$@\"",
                           "sh", prompt};
    for (size_t i = 0; i < COUNT(words); i++)
        strv_add(argv, words[i]);
}

int agent_command(const struct agent *agent, const struct agent_call *call, struct strv *argv,
                  struct error *err)
{
    autostrv struct strv form = {0}, session = {0}, holes = {0}, words = {0};
    json_strings(agent->json, call->prompt ? "prompt_args" : "args", &form);
    if (call->prompt && !form.count)
        return fail(err, "the agent %s has no \"prompt_args\", so it takes no -p", agent->name);
    if (call->prompt && strlen(call->prompt) > PROMPT_MAX)
        return fail(err, "the prompt is over 127 KiB; pipe the long part in instead");
    if (call->session_id && session_words(agent, call, &holes, &session, err) < 0)
        return -1;
    if (call->session_id && !(session.count && strv_has(&form, "{session}")))
        return fail(err, "the agent %s takes no --session-id; leave it out", agent->name);
    autofree char *prompt = prepared_prompt(agent, call);
    strv_set(&holes, "{prompt}", prompt);
    strv_set(&holes, "{briefing}", call->briefing ? call->briefing : "");

    if (call->prompt && json_bool(agent->json, "prompt_on_stdin"))
        add_feeder(prompt, argv);
    strv_add(argv, call->program);
    if (!strv_has(&form, "{box}"))
        expand(agent, call, "{box}", &session, &words);
    if (!strv_has(&form, "{args}"))
        strv_add(&form, "{args}");
    strv_each (word, &form)
        expand(agent, call, word, &session, &words);
    strv_each (word, &words) {
        if (text_is(word, "{args}"))
            strv_extend(argv, call->args);
        else
            strv_add_owned(argv, filled(word, &holes));
    }
    return 0;
}
