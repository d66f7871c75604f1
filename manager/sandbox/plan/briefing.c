#include "sandbox/plan/briefing.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/builder.h"
#include "sandbox/policy/net_options.h"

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

static void add_line(const char *title, const struct strv *all, struct buf *text)
{
    autostrv struct strv values = {0};
    size_t more = 0;
    strv_each (value, all) {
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

static void add_list(const struct builder *builder, enum option_id option, const char *title,
                     struct buf *text)
{
    autostrv struct strv values = {0};
    policy_each (rule, builder->policy, option)
        strv_add_owned(&values, shown_value(builder, rule));
    add_line(title, &values, text);
}

static void write_filter(const struct policy *policy, const struct strv *providers,
                         struct buf *text)
{
    autostrv struct strv allowed = {0}, denied = {0};
    bool sealed = policy_is_on(policy, OPT_SEALED);
    strv_extend(&allowed, providers);
    net_allowed_hosts(policy, &allowed);
    policy_each (rule, policy, OPT_DENY_NET)
        strv_add(&denied, rule->value);
    buf_printf(text,
               "- The network is filtered. A connection to a host that is not allowed %s. The user "
               "can run `box allow HOST` on the host, which needs no restart.\n",
               sealed || policy_is_on(policy, OPT_ASK_NET) ? "waits while the user is asked"
                                                           : "is refused");
    add_line("Allowed hosts", &allowed, text);
    add_line("Denied hosts", &denied, text);
    if (sealed || policy_last(policy, OPT_SECRETS))
        buf_add_text(text, "- Keys that start with box_placeholder work as they are, in HTTPS "
                           "headers for their own hosts.\n");
}

static void write_network(const struct builder *builder, const struct strv *providers,
                          struct buf *text)
{
    autostrv struct strv published = {0};
    if (builder->plan->filtered)
        write_filter(builder->policy, providers, text);
    else
        buf_printf(text, "- The network is %s.\n", builder->plan->network ? "on" : "off");
    policy_each (rule, builder->policy, OPT_PUBLISH)
        strv_add(&published, strchr(rule->value, ':') ? strchr(rule->value, ':') + 1 : rule->value);
    add_line("Ports where the user can reach your servers (`box port ls` gives them the URLs)",
             &published, text);
    add_list(builder, OPT_HOST_PORTS, "Ports of localhost that lead to the host's", text);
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

void briefing_add(struct builder *builder, const struct agent *agent, const struct strv *providers)
{
    const cJSON *how = json_get(agent->json, "briefing");
    if (!how)
        return;
    autobuf struct buf text = {0};
    buf_add_text(&text, "You run in a sandbox called box, which the user set up.\n");
    write_access(builder, &text);
    write_network(builder, providers, &text);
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
