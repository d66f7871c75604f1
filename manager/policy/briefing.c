#include "policy/briefing.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/builder.h"

#include <string.h>

#define WHY "what the agent is told about its box"

enum {
    LISTED_MAX = 12, /* values in one line */
    VALUE_MAX = 200
};

static bool project_is_writable(const struct builder *builder)
{
    for (size_t i = 0; builder->project && i < builder->cover_count; i++)
        if (builder->covers[i].kind == COVER_READ_ONLY &&
            path_within(builder->project, builder->covers[i].path))
            return false;
    return true;
}

/* A rule's path as the agent would write it: in a box, ~ is another folder. */
static char *shown_value(const struct builder *builder, const struct rule *rule)
{
    autovolume struct volume volume = {0};
    struct error unused;
    if (rule->option == OPT_VOLUMES && volume_parse(rule->value, &volume, &unused) == 0) {
        autofree char *target = text_quote(volume.target);
        return xformat("%s (%s)", target, volume.writable ? "writable" : "read-only");
    }
    autofree char *path = path_within(rule->value, "~")
                              ? path_expand(rule->value, builder->places->home, "/")
                              : xstrdup(rule->value);
    autofree char *inside = *path == '/' ? grants_place(builder, path) : xstrdup(path);
    return text_quote(inside);
}

static void add_list(const struct builder *builder, enum option_id option, const char *title,
                     struct buf *text)
{
    autostrv struct strv values = {0};
    size_t more = 0;
    policy_each (rule, builder->policy, option) {
        autofree char *value = shown_value(builder, rule);
        if (values.count < LISTED_MAX && strlen(value) <= VALUE_MAX)
            strv_add_unique(&values, value);
        else
            more++;
    }
    if (more)
        strv_add_owned(&values, xformat("%zu more", more));
    autofree char *joined = strv_join(&values, ", ");
    if (values.count)
        buf_printf(text, "- %s: %s\n", title, joined);
}

static void write_access(const struct builder *builder, struct buf *text)
{
    static const struct {
        enum option_id option;
        const char *title;
    } lists[] = {{OPT_ALLOW_READ, "Also readable"},
                 {OPT_ALLOW_WRITE, "Also writable"},
                 {OPT_VOLUMES, "Also mounted"},
                 {OPT_DENY_READ, "Hidden"},
                 {OPT_DENY_WRITE, "Not writable"}};
    bool everything = policy_is_on(builder->policy, OPT_ALLOW_ALL);
    autofree char *work = text_quote(builder->plan->work),
                  *home = text_quote(builder->places->home);
    buf_printf(text, "- The project, %s, is %s. $HOME (" INSIDE_HOME ") is yours, and is kept.\n",
               work, project_is_writable(builder) ? "writable" : "read-only");
    buf_printf(text, "- The network is %s.\n", builder->plan->network ? "on" : "off");
    if (everything)
        buf_printf(text, "- The user's files are open to you; their home is %s.\n", home);
    else if (policy_is_on(builder->policy, OPT_HOME))
        buf_printf(text, "- The user's home, %s, is read-only and without its credentials.\n",
                   home);
    else
        buf_add_text(text, "- The user's home is absent, and so are their credentials.\n");
    for (size_t i = 0; i < COUNT(lists); i++)
        add_list(builder, lists[i].option, lists[i].title, text);
}

void briefing_add(struct builder *builder, const struct agent *agent)
{
    const cJSON *how = json_get(agent->json, "briefing");
    if (!how)
        return;
    autobuf struct buf text = {0};
    buf_add_text(&text, "You run in a sandbox called box, which the user set up.\n");
    write_access(builder, &text);
    buf_add_text(&text,
                 "Anything else is absent or read-only on purpose, and sudo does not work. Do not "
                 "work around that. If you need more, say why and ask the user to restart box with "
                 "the flag for it: --allow-read PATH, --allow-write PATH, --home, --net, --x11 or "
                 "--allow-env NAME. `box explain PATH`, on the host, tells them which rule "
                 "applies.\n");
    autofree char *target = path_join(json_bool(how, "in_root") ? "/" : INSIDE_AGENT,
                                      json_string(how, "file", "box.md"));
    plan_add(builder->plan,
             (struct mount){MOUNT_DATA, .source = text.data, .target = target, .why = WHY});
}

const char *briefing_find(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->mounts[i].kind == MOUNT_DATA && text_is(plan->mounts[i].why, WHY))
            return plan->mounts[i].source;
    return NULL;
}
