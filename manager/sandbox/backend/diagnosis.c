#include "sandbox/backend/diagnosis.h"

#include "base/files.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "sandbox/backend/cgroup.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SETUID_FIX "make the helper setuid: see SETUID MODE in box-helper(1)"

enum {
    KERNEL_NEEDED = 5012
};

void diagnosis_add(struct diagnosis *diagnosis, const char *topic, enum health health,
                   const char *fix, const char *format, ...)
{
    struct finding finding = {topic, health, NULL, fix ? xstrdup(fix) : NULL};
    va_list args;
    va_start(args, format);
    finding.text = xvformat(format, args);
    va_end(args);
    diagnosis->items = xresize(diagnosis->items, diagnosis->count + 1, sizeof(finding));
    diagnosis->items[diagnosis->count++] = finding;
}

static bool sysctl_is(const char *name, const char *value)
{
    autofree char *path = path_join("/proc/sys", name);
    autobuf struct buf text = {0};
    return file_read_trusted(path, 64, &text) == 0 && text_is(buf_text(&text), value);
}

static void check_kernel(struct diagnosis *diagnosis)
{
    struct utsname system = {0};
    char *rest;
    uname(&system);
    long version = strtol(system.release, &rest, 10) * 1000;
    version += *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    bool recent = version >= KERNEL_NEEDED;
    diagnosis_add(diagnosis, "kernel", recent ? HEALTH_OK : HEALTH_FAILED,
                  recent ? NULL : "upgrade to Linux 5.12 or later", "Linux %s", system.release);
}

/* Whether the helper can make a sandbox of the host's own files. With `proc`, one with its own
 * /proc, which the kernel refuses where parts of the host's are covered. */
static bool helper_works(bool proc)
{
    autofree char *helper = spawn_program_path("box-helper");
    char *argv[] = {helper, "--unshare-user",          "--unshare-pid", "--ro-bind", "/",
                    "/",    proc ? "--proc" : "--dir", "/proc",         helper,      "--version",
                    NULL};
    struct error unused;
    pid_t pid =
        spawn_start(&(struct spawn){helper, argv, NULL, (int[]){-1, -1, -1}, 3, false}, &unused);
    return pid > 0 && spawn_wait(pid) == 0;
}

static const char *container_kind(void)
{
    if (access("/run/box/init", F_OK) == 0)
        return "a box";
    if (access("/.dockerenv", F_OK) == 0)
        return "a Docker container";
    if (access("/run/.containerenv", F_OK) == 0)
        return "a Podman container";
    return getenv("container") || access("/run/systemd/container", F_OK) == 0 ? "a container"
                                                                              : NULL;
}

/* Returns whether it has found the cause of a failure. */
static bool check_apparmor(struct diagnosis *diagnosis, bool works)
{
    autofree char *helper = spawn_program_path("box-helper");
    autofree char *joined = path_join(helper, "../../../share/box/box-helper.apparmor");
    autofree char *profile = path_clean(joined);
    autofree char *fix =
        xformat("%ssudo cp %s /etc/apparmor.d/box-helper && sudo apparmor_parser -r "
                "/etc/apparmor.d/box-helper",
                access(profile, F_OK) == 0 ? "" : "install box, then: ", profile);
    bool restricts = sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1\n");
    diagnosis_add(diagnosis, "AppArmor", restricts && !works ? HEALTH_FAILED : HEALTH_OK,
                  restricts && !works ? fix : NULL, "%s",
                  !restricts ? "does not restrict user namespaces"
                  : works    ? "restricts user namespaces, but not box's"
                             : "keeps user namespaces from programs without a profile");
    return restricts && !works;
}

static bool check_container(struct diagnosis *diagnosis, bool namespaces, bool proc)
{
    const char *kind = container_kind();
    bool to_blame = namespaces ? !proc : kind != NULL;
    const char *fix =
        text_is(kind, "a box")
            ? "start the outer box with --allow-nested"
            : "start the container with --security-opt seccomp=unconfined --security-opt "
              "apparmor=unconfined --security-opt systempaths=unconfined";
    if (!to_blame)
        diagnosis_add(diagnosis, "container", HEALTH_OK, NULL, "%s%s", kind ? "inside " : "none",
                      kind ? kind : "");
    else
        diagnosis_add(diagnosis, "container", HEALTH_FAILED, fix, "inside %s, which %s",
                      kind ? kind : "a container",
                      namespaces ? "covers parts of /proc" : "may forbid user namespaces");
    return to_blame;
}

static void check_namespaces(struct diagnosis *diagnosis)
{
    static const struct {
        const char *sysctl, *text, *fix;
    } switches[] = {
        {"user/max_user_namespaces", "user.max_user_namespaces is 0",
         "sudo sysctl user.max_user_namespaces=16384"},
        {"kernel/unprivileged_userns_clone", "kernel.unprivileged_userns_clone is 0",
         "sudo sysctl kernel.unprivileged_userns_clone=1, or " SETUID_FIX},
    };
    autofree char *helper = spawn_program_path("box-helper");
    struct stat info = {0};
    bool installed = stat(helper, &info) == 0;
    bool proc = helper_works(true), works = proc || helper_works(false);
    size_t off = 0;
    while (off < COUNT(switches) && !sysctl_is(switches[off].sysctl, "0\n"))
        off++;
    bool explained = !installed || (!works && off < COUNT(switches));
    if (!installed)
        diagnosis_add(diagnosis, "user namespaces", HEALTH_FAILED, "install box again",
                      "%s is missing", helper);
    else if (explained)
        diagnosis_add(diagnosis, "user namespaces", HEALTH_FAILED, switches[off].fix, "%s",
                      switches[off].text);
    else if (works)
        diagnosis_add(diagnosis, "user namespaces", HEALTH_OK, NULL, "%s",
                      info.st_mode & S_ISUID ? "through the setuid helper" : "available");
    bool open = works || explained;
    explained |= check_apparmor(diagnosis, open);
    explained |= check_container(diagnosis, open || explained, proc || !works);
    if (!works && !explained)
        diagnosis_add(diagnosis, "user namespaces", HEALTH_FAILED,
                      "leave any chroot or outer sandbox, or " SETUID_FIX,
                      "the helper cannot make one");
}

static void check_landlock(struct diagnosis *diagnosis)
{
    int abi = landlock_abi();
    if (abi >= LANDLOCK_ABI_SOCKETS)
        diagnosis_add(diagnosis, "Landlock", HEALTH_OK, NULL, "ABI %d", abi);
    else if (abi >= LANDLOCK_ABI_SCOPES)
        diagnosis_add(diagnosis, "Landlock", HEALTH_WARNING, "use a kernel with Landlock ABI 9",
                      "ABI %d: %s", abi, landlock_gap(abi));
    else
        diagnosis_add(diagnosis, "Landlock", HEALTH_WARNING,
                      "use Linux 6.12 or later, with landlock in its lsm= list", "%s: %s%s",
                      abi > 0 ? "too old" : "missing", landlock_gap(abi),
                      abi > 0 ? ""
                              : "; box-proxy can read all your files, and box-archive change them");
}

static void check_cgroups(struct diagnosis *diagnosis)
{
    struct error why;
    autofree char *parent = cgroup_find_parent(&why);
    if (parent)
        diagnosis_add(diagnosis, "cgroups", HEALTH_OK, NULL,
                      "a job with limits gets its own, in %s", parent);
    else
        diagnosis_add(diagnosis, "cgroups", HEALTH_WARNING, CGROUP_FIX,
                      "%s, so box watches a job's limits itself, and the job can briefly pass them",
                      why.text);
}

void diagnosis_check_host(struct diagnosis *diagnosis)
{
    check_kernel(diagnosis);
    check_namespaces(diagnosis);
    check_landlock(diagnosis);
    check_cgroups(diagnosis);
}

void diagnosis_blame(struct error *err)
{
    autodiagnosis struct diagnosis diagnosis = {0};
    diagnosis_check_host(&diagnosis);
    for (const struct finding *each = diagnosis.items; each < diagnosis.items + diagnosis.count;
         each++) {
        if (each->health == HEALTH_FAILED) {
            error_append(err, "%s: %s; fix: %s", each->topic, each->text, each->fix);
            return;
        }
    }
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        free(diagnosis->items[i].text);
        free(diagnosis->items[i].fix);
    }
    free(diagnosis->items);
    *diagnosis = (struct diagnosis){0};
}
