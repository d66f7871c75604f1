/* What a box with a filtered network needs: its programs must find the proxy, and it must not see
 * the files that its secrets come from. */
#include "sandbox/plan/parts.h"

#include "base/path.h"
#include "sandbox/plan/covers.h"
#include "sandbox/plan/grants.h"
#include "sandbox/policy/given.h"
#include "session/net/address.h"

#include <stdlib.h>

#define LOCAL_HOSTS "localhost,127.0.0.1,::1,0.0.0.0,box"

/* Returns the file that holds a secret's value, or NULL if the value comes from elsewhere. */
static const char *secret_file(const struct secret_rule *secret)
{
    if (secret_rule_is_given(secret))
        return given_file();
    return json_string(secret->source, "file", NULL);
}

static int hide_secret_file(struct builder *builder, const struct rule *rule, struct error *err)
{
    autosecret struct secret_rule secret = {0};
    if (secret_rule_parse(rule->value, &secret, err) < 0)
        return -1;

    const char *file = secret_file(&secret);
    if (!file)
        return 0;

    autofree char *why = xformat("the secret %s (%s)", secret.name, rule->layer);
    autofree char *path = path_expand(file, builder->places->home, "/");
    autofree char *real = grants_resolve(builder, path, err);
    if (!real)
        return fail_in(err, "%s", why);

    /* This is only to collect the links on the way, which will be pinned. */
    free(path_resolve(path, &builder->secrets.links));

    covers_hide(builder, real, why);
    return 0;
}

int filtered_hide_secret_files(struct builder *builder, struct error *err)
{
    policy_each (rule, builder->policy, OPT_SECRETS) {
        if (hide_secret_file(builder, rule, err) < 0)
            return -1;
    }
    return 0;
}

void filtered_add(struct builder *builder)
{
    struct strv *env = &builder->plan->env;

    autofree char *http_url = xformat("http://" NET_PROXY_HOST ":%d", NET_PROXY_PORT);
    strv_set(env, "HTTP_PROXY", http_url);
    strv_set(env, "HTTPS_PROXY", http_url);
    strv_set(env, "http_proxy", http_url);
    strv_set(env, "https_proxy", http_url);

    /* Not ALL_PROXY: some libraries fail to load if they find a SOCKS URL there. */
    autofree char *socks_url = xformat("socks5h://" NET_PROXY_HOST ":%d", NET_PROXY_PORT);
    strv_set(env, "SOCKS_PROXY", socks_url);

    strv_set(env, "NO_PROXY", LOCAL_HOSTS);
    strv_set(env, "no_proxy", LOCAL_HOSTS);

    /* Every name must go to the proxy's resolver, even one that the host's /etc/hosts has. */
    identity_replace_file(builder, "/etc/resolv.conf", "nameserver " NET_RESOLVER "\n");
    identity_replace_file(builder, "/etc/hosts", "127.0.0.1 localhost box\n::1 localhost\n");
}
