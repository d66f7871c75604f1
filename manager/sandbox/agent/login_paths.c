#include "sandbox/agent/login_paths.h"

#include "base/path.h"
#include "registry/registry.h"

char *login_shared_path(const struct places *places, const char *agent)
{
    return xformat("%s/logins/%s", places->data, agent);
}

char *login_sync_path(const struct places *places, const char *agent)
{
    return xformat("%s/logins/.sync/%s", places->data, agent);
}

char *login_private_path(const struct places *places, const char *box_id, const char *agent)
{
    autofree char *logins = registry_path(places, box_id, "login");
    return path_join(logins, agent);
}

char *login_copy_path(const struct places *places, const char *box_id, const char *agent,
                      const char *part)
{
    autofree char *copies = registry_path(places, box_id, LOGIN_COPIES);
    autofree char *copy = path_join(copies, agent);
    return path_join(copy, part);
}
