/* --x11: the display, audio and the GPU. The box gets single sockets, and never the folder that
 * holds them, where the session's other services listen too. */
#include "sandbox/plan/parts.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/grants.h"
#include "sandbox/plan/xauthority.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define INSIDE_AUTHORITY INSIDE_OWN "/Xauthority"
#define X11_SOCKET_PREFIX "/tmp/.X11-unix/X"

enum {
    AUTHORITY_SIZE_MAX = 1 << 20,
    DEVICES_MAX = 4096,
    DISPLAY_DIGITS_MAX = 6,
    UNUSED_DISPLAY_OFFSET = 30000, /* no real server has so high a number */
};

/* The parts of DISPLAY, which is [HOST]:NUMBER[.SCREEN]. */
struct display {
    char *host;
    char *number;
    const char *screen; /* with its dot */
    bool is_local;      /* otherwise it is reached over the network, as with ssh -X */
};

static void display_free(struct display *display)
{
    free(display->host);
    free(display->number);
}

static bool parse_display(const char *text, struct display *display)
{
    const char *colon = strrchr(text, ':');
    if (!colon)
        return false;

    const char *number = colon + 1;
    size_t digits = strspn(number, "0123456789");
    if (digits > DISPLAY_DIGITS_MAX)
        return false;

    *display = (struct display){
        .host = xstrndup(text, (size_t)(colon - text)),
        .number = xstrndup(number, digits),
        .screen = number + digits,
        .is_local = colon == text || text_starts(text, "unix:"),
    };
    return true;
}

/* Lets the box use a host socket at `target`. Returns false if there is no such socket. */
static bool add_socket(struct builder *builder, const char *path, const char *target,
                       const char *why)
{
    struct error ignored;
    autofree char *real = grants_resolve(builder, path, &ignored);
    if (!real)
        return false;

    struct stat info;
    if (stat(real, &info) < 0 || !S_ISSOCK(info.st_mode))
        return false;

    struct mount mount = {.kind = MOUNT_BIND, .source = real, .target = target, .why = why};
    plan_add(builder->plan, mount);
    strv_add(&builder->plan->sockets, target);
    return true;
}

static char *host_authority_path(const struct builder *builder)
{
    const char *path = getenv("XAUTHORITY");
    if (path && *path)
        return xstrdup(path);
    return path_join(builder->places->home, ".Xauthority");
}

/* Gives the box an authority file with the cookies of this one display. */
static void add_authority(struct builder *builder, const char *host_number, const char *box_number,
                          const char *why)
{
    autofree char *path = host_authority_path(builder);
    autobuf struct buf file = {0};
    if (file_read_trusted(path, AUTHORITY_SIZE_MAX, &file) < 0)
        return;

    autobuf struct buf cookies = {0};
    xauthority_copy_cookies(&file, host_number, box_number, &cookies);
    if (cookies.len == 0)
        return;

    struct mount mount = {
        .kind = MOUNT_DATA,
        .source = cookies.data,
        .source_len = cookies.len,
        .target = INSIDE_AUTHORITY,
        .why = why,
        .mode = 0600,
    };
    plan_add(builder->plan, mount);
    strv_set(&builder->plan->env, "XAUTHORITY", INSIDE_AUTHORITY);
}

/* Returns the number that the display has inside.
 *
 * On the host's network, a client tries the server's abstract socket first, and gives up when
 * Landlock denies that. With a number that no server has, it goes on to the socket's path. */
static char *box_display_number(const struct plan *plan, const struct display *display)
{
    unsigned long number = strtoul(display->number, NULL, 10);
    if (display->is_local && plan->network)
        number += UNUSED_DISPLAY_OFFSET;
    return xformat("%lu", number);
}

/* Returns whether the box can reach an X11 display. */
static bool add_x11(struct builder *builder, const char *why)
{
    struct plan *plan = builder->plan;
    const char *variable = getenv("DISPLAY");
    CLEANUP(display_free) struct display display = {0};
    if (!variable || !parse_display(variable, &display))
        return false;

    autofree char *box_number = box_display_number(plan, &display);
    if (display.is_local) {
        autofree char *socket = xformat(X11_SOCKET_PREFIX "%s", display.number);
        autofree char *target = xformat(X11_SOCKET_PREFIX "%s", box_number);
        if (!add_socket(builder, socket, target, why))
            return false;
    } else if (!plan->network) {
        return false;
    }

    strv_add_owned(&plan->env,
                   xformat("DISPLAY=%s:%s%s", display.host, box_number, display.screen));
    add_authority(builder, display.number, box_number, why);
    return true;
}

/* Like add_socket. `name` is absolute, or relative to the host's XDG_RUNTIME_DIR. `box_name` is
 * relative to the box's. */
static bool add_runtime_socket(struct builder *builder, const char *name, const char *box_name,
                               const char *why)
{
    autofree char *target = path_join(strv_get(&builder->plan->env, "XDG_RUNTIME_DIR"), box_name);
    if (name[0] == '/')
        return add_socket(builder, name, target, why);

    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!runtime || runtime[0] != '/')
        return false;

    autofree char *path = path_join(runtime, name);
    return add_socket(builder, path, target, why);
}

/* Returns whether the box can reach a Wayland display. */
static bool add_wayland(struct builder *builder, const char *why)
{
    const char *name = getenv("WAYLAND_DISPLAY");
    if (!name || !*name)
        return false;
    if (!add_runtime_socket(builder, name, "wayland-0", why))
        return false;

    strv_set(&builder->plan->env, "WAYLAND_DISPLAY", "wayland-0");
    return true;
}

static void add_audio(struct builder *builder, const char *why)
{
    struct strv *env = &builder->plan->env;

    if (add_runtime_socket(builder, "pulse/native", "pulse-native", why)) {
        const char *runtime = strv_get(env, "XDG_RUNTIME_DIR");
        strv_add_owned(env, xformat("PULSE_SERVER=unix:%s/pulse-native", runtime));
    }
    add_runtime_socket(builder, "pipewire-0", "pipewire-0", why);
}

static void bind_if_present(struct builder *builder, enum mount_kind kind, const char *path,
                            const char *why)
{
    autofree char *real = path_resolve(path, NULL);
    if (!real)
        return;

    struct mount mount = {
        .kind = kind,
        .source = real,
        .target = path,
        .why = why,
        .writable = kind == MOUNT_DEVICE,
        .optional = true,
    };
    plan_add(builder->plan, mount);
}

/* kfd is AMD's compute device, and dxg is the GPU under WSL. */
static bool is_gpu_device(const char *name)
{
    return text_is(name, "dri") || text_is(name, "kfd") || text_is(name, "dxg") ||
           text_starts(name, "nvidia");
}

static void add_gpu(struct builder *builder, const char *why)
{
    autostrv struct strv names = {0};
    dir_list_at(AT_FDCWD, "/dev", DEVICES_MAX, &names);
    strv_each (name, &names) {
        if (!is_gpu_device(name))
            continue;

        autofree char *path = path_join("/dev", name);
        bind_if_present(builder, MOUNT_DEVICE, path, why);
    }

    /* Drivers identify the GPU through /sys. */
    bind_if_present(builder, MOUNT_BIND, "/sys", why);
}

void desktop_add(struct builder *builder)
{
    autofree char *why = policy_describe_rule(policy_last(builder->policy, OPT_X11));

    bool has_x11 = add_x11(builder, why);
    bool has_wayland = add_wayland(builder, why);
    add_audio(builder, why);
    add_gpu(builder, why);

    if (!has_x11 && !has_wayland)
        builder_notice(builder, "--x11 found no display that the box can reach: check DISPLAY or "
                                "WAYLAND_DISPLAY (a forwarded display also needs --net)");
}
