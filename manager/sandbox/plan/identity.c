/* The user and the host name inside a box.
 *
 * The host may know its users through a service that a box cannot reach, and programs such as ssh
 * and java take the home from the user database, so a box gets a small one of its own. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    HOSTS_MAX = 256 << 10
};

void identity_replace(struct builder *builder, const char *file, const char *text)
{
    autofree char *real = access(file, F_OK) == 0 ? path_resolve(file, NULL) : NULL;
    if (real && !path_within_any(real, &builder->denied))
        plan_add(builder->plan,
                 (struct mount){MOUNT_DATA, .source = (char *)text, .target = real, .mode = 0644});
}

void identity_add(struct builder *builder, const char *shell)
{
    const char *chosen = policy_text(builder->policy, OPT_USER);
    const char *user = chosen ? chosen : builder->places->user;
    autobuf struct buf users = {0}, groups = {0}, hosts = {0};
    buf_printf(&users, "%s:x:%u:%u::" INSIDE_HOME ":%s\n", user, getuid(), getgid(),
               strpbrk(shell, ":\n") ? "/bin/sh" : shell);
    buf_printf(&groups, "%s:x:%u:\n", getgid() ? user : "root", getgid());
    if (getuid() != 0 && !text_is(user, "root"))
        buf_add_text(&users, "root:x:0:0::/root:/bin/sh\n");
    if (getgid() != 0 && !text_is(user, "root"))
        buf_add_text(&groups, "root:x:0:\n");
    if (getuid() != NOBODY && !text_is(user, "nobody"))
        buf_printf(&users, "nobody:x:%d:%d::/nonexistent:/bin/false\n", NOBODY, NOBODY);
    if (getgid() != NOBODY)
        buf_printf(&groups, "nogroup:x:%d:\n", NOBODY);
    identity_replace(builder, "/etc/passwd", buf_text(&users));
    identity_replace(builder, "/etc/group", buf_text(&groups));
    strv_set(&builder->plan->env, "USER", user);
    strv_set(&builder->plan->env, "LOGNAME", user);
    strv_set(&builder->plan->env, "SHELL", shell);

    /* The name shows in prompts, and must resolve. With a huge block list, the host's name stays.
     */
    if (file_read_trusted("/etc/hosts", HOSTS_MAX, &hosts) == 0) {
        buf_add_text(&hosts, "\n127.0.0.1 box\n");
        identity_replace(builder, "/etc/hosts", buf_text(&hosts));
        builder->plan->hostname = xstrdup("box");
    }
}
