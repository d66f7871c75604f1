#include "project/manifest/access.h"

#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "programs/unpack/paths.h"
#include "programs/unpack/protocol.h"
#include "sandbox/plan/secrets.h"
#include "sandbox/policy/net_options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

struct review {
    const struct places *places;
    struct secrets secrets;
    struct strv readable, writable; /* without links */
    struct strv *requests;
    const char *base; /* of relative paths */
};

static void review_free(struct review *review)
{
    secrets_free(&review->secrets);
    strv_free(&review->readable);
    strv_free(&review->writable);
}

static char *resolve(const struct review *review, const char *given, struct error *err)
{
    autofree char *path = path_expand(given, review->places->home, review->base);
    char *real = realpath(path, NULL);
    if (!real)
        error_set_errno(err, "cannot use %s", path);
    return real;
}

static void add_callers_grant(struct review *review, const char *given, bool writable)
{
    struct error unused;
    /* A relative one starts at the new workspace. */
    autofree char *real =
        *given == '/' || path_within(given, "~") ? resolve(review, given, &unused) : NULL;
    if (real)
        strv_add(&review->readable, real);
    if (real && writable)
        strv_add(&review->writable, real);
}

static void add_callers_grants(struct review *review, const struct policy *callers)
{
    struct error unused;
    policy_each (rule, callers, OPT_ALLOW_READ)
        add_callers_grant(review, rule->value, false);
    policy_each (rule, callers, OPT_ALLOW_WRITE)
        add_callers_grant(review, rule->value, true);
    policy_each (rule, callers, OPT_VOLUMES) {
        autovolume struct volume volume = {0};
        if (volume_parse(rule->value, &volume, &unused) == 0)
            add_callers_grant(review, volume.source, volume.writable);
    }
    if (policy_is_on(callers, OPT_HOME))
        add_callers_grant(review, "~", false);
}

static bool is_file_or_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode));
}

/* The grant of a folder does not show the secrets, boxes, sockets and devices in it. */
static bool is_readable(const struct review *review, const char *real)
{
    const char *secret = secrets_covering(&review->secrets, real);
    bool is_plain = is_file_or_folder(real) && !paths_is_reserved(real);
    strv_each (grant, &review->readable)
        if (text_is(real, grant) || (is_plain && path_within(real, grant) &&
                                     (!secret || secrets_covering(&review->secrets, grant))))
            return true;
    return false;
}

static int review_grant(struct review *review, struct rule *rule, struct error *err)
{
    bool writes = rule->option == OPT_ALLOW_WRITE;
    char *real = resolve(review, rule->value, err);
    if (!real)
        return fail_in(err, "\"%s\"", option_table[rule->option].key);
    free(rule->value);
    rule->value = real;
    /* Within a writable folder, a grant of its own would lift the protection of git's hooks. */
    if (writes ? strv_has(&review->writable, real) : is_readable(review, real))
        return 0;
    autofree char *flag = policy_flag(rule);
    strv_add_owned(review->requests,
                   xformat("%-36s let the box %s it%s", flag, writes ? "change" : "read",
                           secrets_covering(&review->secrets, real) ? "; THIS HOLDS SECRETS" : ""));
    strv_add(&review->readable, real);
    return 0;
}

static int review_source(const struct review *review, const char *folder, struct item *item,
                         struct error *err)
{
    char *real = resolve(review, item->source, err);
    if (!real)
        return -1;
    free(item->source);
    item->source = real;
    bool is_secret = secrets_covering(&review->secrets, real) || paths_is_reserved(real);
    autofree char *quoted = text_quote(real);
    if (!is_file_or_folder(real))
        return fail(err, "%s is neither a file nor a folder", real);
    if ((folder && path_within(real, folder) && !is_secret) || is_readable(review, real))
        return 0;
    return fail(err, "%s %s; if you mean it, add --allow-read %s", real,
                is_secret ? "holds secrets"
                : folder  ? "lies outside the manifest's folder"
                          : "needs a grant, as this manifest has no folder of its own",
                quoted);
}

/* As for the proxy, a wildcard does not stand for an address. */
static bool lists_server(const struct strv *hosts, const struct endpoint *server)
{
    struct host_pattern pattern;
    struct error unused;
    strv_each (host, hosts)
        if (host_pattern_parse(host, &pattern, &unused) == 0 &&
            (!server->is_address || pattern.kind == HOST_EXACT) &&
            host_pattern_matches(&pattern, server))
            return true;
    return false;
}

static void review_server(const struct review *review, const struct policy *callers,
                          const struct endpoint *server)
{
    autostrv struct strv hosts = {0};
    net_allowed_hosts(callers, &hosts);
    if (net_mode_of(callers) == NET_HOST || lists_server(&hosts, server))
        return;
    autofree char *line =
        xformat("--allow-net %-24s clone from there", endpoint_print(server).text);
    strv_add_unique(review->requests, line);
}

static void review_limits(const struct manifest *manifest, struct strv *requests)
{
    for (int id = 0; id < QUOTA_COUNT; id++) {
        const struct limit_def *limit = &limit_table[id];
        autofree char *name = xformat("\"%s\": %" PRIu64, limit->key, manifest->limits[id]);
        if (manifest->limits[id] > limit->base)
            strv_add_owned(requests, xformat("%-36s go past %" PRIu64 " %s", name, limit->base,
                                             limit->excess));
    }
}

int access_review(const struct places *places, const struct policy *callers,
                  struct manifest *manifest, struct strv *requests, struct error *err)
{
    const char *cwd = places->cwd ? places->cwd : "/";
    CLEANUP(review_free)
    struct review review = {places, .requests = requests,
                            .base = manifest->folder ? manifest->folder : cwd};
    autojson cJSON *system = builtin_load("system");
    autostrv struct strv public = {0};
    json_strings(system, "folders", &public);
    secrets_find(places, &public, true, &review.secrets);
    add_callers_grants(&review, callers);

    struct policy *wanted = &manifest->policy;
    for (struct rule *rule = wanted->rules; rule < wanted->rules + wanted->count; rule++)
        if (option_table[rule->option].type == TYPE_PATHS && review_grant(&review, rule, err) < 0)
            return fail_in(err, "%s", manifest->name);
    for (struct item *item = manifest->items; item < manifest->items + manifest->count; item++) {
        if (item->server.port)
            review_server(&review, callers, &item->server);
        else if (item->source && review_source(&review, manifest->folder, item, err) < 0)
            return manifest_blame(manifest, item, err);
    }
    review_limits(manifest, requests);
    return 0;
}

static void add_rule(struct policy *policy, enum option_id id, const char *value)
{
    policy_add_rule(policy, &(struct rule){id, (char *)value, "manifest"});
}

static char *add_secret(const struct policy *callers, const struct endpoint *server,
                        struct policy *policy)
{
    struct error unused;
    policy_each (rule, callers, OPT_SECRETS) {
        autosecret struct secret_rule secret = {0};
        if (secret_rule_parse(rule->value, &secret, &unused) < 0 ||
            !lists_server(&secret.hosts, server))
            continue;
        strv_free(&secret.hosts);
        strv_add(&secret.hosts, endpoint_print(server).text);
        autofree char *narrowed = secret_rule_print(&secret);
        add_rule(policy, OPT_SECRETS, narrowed);
        return TAKE(secret.name);
    }
    return NULL;
}

/* The caller's denials hold. So do the addresses that the caller lists, since without them a name
 * cannot lead to this machine. Nothing else does: not even no_sandbox. */
static bool carries_over(const struct rule *rule, const struct item *item)
{
    struct host_pattern pattern;
    struct error unused;
    if (rule->option == OPT_DENY_READ)
        return rule->value[0] == '/' || path_within(rule->value, "~");
    if (rule->option == OPT_ALLOW_NET)
        return item->server.port && !item->server.is_address &&
               host_pattern_parse(rule->value, &pattern, &unused) == 0 && pattern.base.is_address;
    return rule->option == OPT_DENY_NET && item->server.port;
}

char *access_policy(const struct policy *callers, const struct manifest *manifest,
                    const struct item *item, struct policy *policy)
{
    autofree char *memory = xformat("%" PRIu64, manifest->limits[QUOTA_MEMORY]);
    autofree char *seconds = xformat("%" PRIu64, manifest->limits[QUOTA_SECONDS]);
    add_rule(policy, OPT_MEMORY_MB, memory);
    add_rule(policy, OPT_TIMEOUT, seconds);
    for (size_t i = 0; i < callers->count; i++)
        if (carries_over(&callers->rules[i], item))
            policy_add_rule(policy, &callers->rules[i]);
    if (item->server.port) {
        add_rule(policy, OPT_ALLOW_NET, endpoint_print(&item->server).text);
        return text_starts(item->source, "https:") ? add_secret(callers, &item->server, policy)
                                                   : NULL;
    }
    autofree char *volume = volume_print(item->source, &(struct volume){.target = UNPACK_SOURCE});
    add_rule(policy, OPT_VOLUMES, volume);
    return NULL;
}
