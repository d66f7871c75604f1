/* What a box needs whose network is filtered: clients that find the proxy, and no sight of the
 * files that its secrets come from. */
#include "sandbox/plan/builder.h"

#include "base/path.h"
#include "sandbox/policy/given.h"
#include "sandbox/policy/net_options.h"
#include "session/net/address.h"

#include <stdlib.h>

int filtered_hide_sources(struct builder *builder, struct error *err)
{
    policy_each (rule, builder->policy, OPT_SECRETS) {
        autosecret struct secret_rule secret = {0};
        if (secret_rule_parse(rule->value, &secret, err) < 0)
            return -1;
        const char *file =
            secret_rule_is_given(&secret) ? given_file() : json_string(secret.source, "file", NULL);
        autofree char *path = file ? path_expand(file, builder->places->home, "/") : NULL;
        autofree char *why = xformat("the secret %s (%s)", secret.name, rule->layer);
        autofree char *real = path ? grants_resolve(builder, path, false, err) : NULL;
        if (path && !real)
            return fail_in(err, "%s", why);
        if (!real)
            continue;
        free(path_resolve(path, &builder->secrets.links));
        strv_add(&builder->denied, real);
        covers_add(builder, (struct cover){COVER_HIDE, real, why, .absolute = true});
    }
    return 0;
}

void filtered_add(struct builder *builder)
{
    static const char *const proxies[] = {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"};
    static const char own[] = "localhost,127.0.0.1,::1,0.0.0.0,box";
    struct strv *env = &builder->plan->env;
    autofree char *url = xformat("http://" NET_PROXY_HOST ":%d", NET_PROXY_PORT);
    autofree char *socks = xformat("socks5h://" NET_PROXY_HOST ":%d", NET_PROXY_PORT);
    for (size_t i = 0; i < COUNT(proxies); i++)
        strv_set(env, proxies[i], url);
    /* Not ALL_PROXY: some libraries fail to load at the mere sight of SOCKS there. */
    strv_set(env, "SOCKS_PROXY", socks);
    strv_set(env, "NO_PROXY", own);
    strv_set(env, "no_proxy", own);
    /* Every name must reach the stub, also those that the host's own file knows. */
    identity_replace(builder, "/etc/resolv.conf", "nameserver " NET_RESOLVER "\n");
    identity_replace(builder, "/etc/hosts", "127.0.0.1 localhost box\n::1 localhost\n");
}
