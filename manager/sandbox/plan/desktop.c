/* --x11: the display, audio and the GPU. Single sockets, never the folder that holds them. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define INSIDE_AUTHORITY INSIDE_OWN "/Xauthority"
#define X11_SOCKET "/tmp/.X11-unix/X"

enum {
    AUTHORITY_MAX = 1 << 20,
    DEVICES_MAX = 4096,
    DISPLAY_DIGITS_MAX = 6,
    SPARE_DISPLAYS = 30000
};

static bool add_socket(struct builder *builder, const char *path, const char *target, char *why)
{
    struct stat info;
    struct error unused;
    autofree char *real = grants_resolve(builder, path, false, &unused);
    if (!real || stat(real, &info) < 0 || !S_ISSOCK(info.st_mode))
        return false;
    plan_add(builder->plan,
             (struct mount){MOUNT_BIND, .source = real, .target = (char *)target, .why = why});
    strv_add(&builder->plan->sockets, target);
    return true;
}

/* Copies the cookies of one display, as valid for the display `inner` at any host name. An entry is
 * a 16-bit family and four counted strings: address, display number, method and cookie. */
static void copy_cookies(const struct buf *file, const char *number, const char *inner,
                         struct buf *out)
{
    enum {
        FAMILY_LOCAL = 256,
        FAMILY_ANY = 0xffff
    };
    const unsigned char *bytes = (const unsigned char *)buf_text(file);
    for (size_t at = 0; at + 2 <= file->len;) {
        unsigned family = bytes[at] << 8 | bytes[at + 1];
        size_t starts[5] = {at + 2};
        for (size_t i = 0; i < 4; i++) {
            if (starts[i] + 2 > file->len)
                return;
            starts[i + 1] = starts[i] + 2 + (size_t)(bytes[starts[i]] << 8 | bytes[starts[i] + 1]);
        }
        if ((at = starts[4]) > file->len)
            return;
        size_t len = starts[2] - starts[1] - 2;
        if ((family == FAMILY_LOCAL || family == FAMILY_ANY) &&
            (len == 0 || (len == strlen(number) && !memcmp(bytes + starts[1] + 2, number, len)))) {
            buf_add(out, "\xff\xff\0\0\0", 5);
            buf_add_char(out, (char)strlen(inner));
            buf_add_text(out, inner);
            buf_add(out, bytes + starts[2], at - starts[2]);
        }
    }
}

static bool add_x11(struct builder *builder, char *why)
{
    const char *display = getenv("DISPLAY"), *colon = display ? strrchr(display, ':') : NULL;
    if (!colon)
        return false;
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits > DISPLAY_DIGITS_MAX)
        return false;
    autofree char *number = xstrndup(colon + 1, digits);
    /* A display with a host name, as ssh -X sets it, is reached over the network. */
    bool local = colon == display || text_starts(display, "unix:");
    /* On the host's network a client finds the server's abstract socket first, and gives up when
     * Landlock denies that. Under a number that no server has, it goes on to the socket's path. */
    unsigned long shift = local && builder->plan->network ? SPARE_DISPLAYS : 0;
    autofree char *inner = xformat("%lu", strtoul(number, NULL, 10) + shift);
    autofree char *socket = xformat(X11_SOCKET "%s", number),
                  *target = xformat(X11_SOCKET "%s", inner);
    if (local ? !add_socket(builder, socket, target, why) : !builder->plan->network)
        return false;
    strv_add_owned(&builder->plan->env, xformat("DISPLAY=%.*s:%s%s", (int)(colon - display),
                                                display, inner, colon + 1 + digits));

    autofree char *usual = path_join(builder->places->home, ".Xauthority");
    const char *named = getenv("XAUTHORITY");
    autobuf struct buf file = {0}, cookies = {0};
    if (file_read_trusted(named && *named ? named : usual, AUTHORITY_MAX, &file) == 0)
        copy_cookies(&file, number, inner, &cookies);
    if (cookies.len) {
        plan_add(builder->plan, (struct mount){MOUNT_DATA, cookies.data, cookies.len,
                                               INSIDE_AUTHORITY, why, .mode = 0600});
        strv_set(&builder->plan->env, "XAUTHORITY", INSIDE_AUTHORITY);
    }
    return true;
}

/* `name` is relative to the host's runtime folder, and `inner` to the box's. */
static bool add_runtime_socket(struct builder *builder, const char *name, const char *inner,
                               char *why)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (name[0] != '/' && (!runtime || runtime[0] != '/'))
        return false;
    autofree char *path = name[0] == '/' ? xstrdup(name) : path_join(runtime, name);
    autofree char *target = path_join(strv_get(&builder->plan->env, "XDG_RUNTIME_DIR"), inner);
    return add_socket(builder, path, target, why);
}

static void add_if_present(struct builder *builder, enum mount_kind kind, char *path, char *why)
{
    autofree char *real = path_resolve(path, NULL);
    if (real)
        plan_add(builder->plan, (struct mount){kind, .source = real, .target = path, .why = why,
                                               .writable = kind == MOUNT_DEVICE, .optional = true});
}

static void add_gpu(struct builder *builder, char *why)
{
    autostrv struct strv names = {0};
    dir_list_at(AT_FDCWD, "/dev", DEVICES_MAX, &names);
    strv_each (name, &names) {
        autofree char *path = path_join("/dev", name);
        if (text_is(name, "dri") || text_is(name, "kfd") || text_is(name, "dxg") ||
            text_starts(name, "nvidia"))
            add_if_present(builder, MOUNT_DEVICE, path, why);
    }
    add_if_present(builder, MOUNT_BIND, "/sys", why);
}

void desktop_add(struct builder *builder)
{
    struct plan *plan = builder->plan;
    autofree char *why = xformat("--x11 (%s)", policy_last(builder->policy, OPT_X11)->layer);
    const char *wayland = getenv("WAYLAND_DISPLAY");
    bool has_display = add_x11(builder, why);
    if (wayland && *wayland && add_runtime_socket(builder, wayland, "wayland-0", why)) {
        strv_set(&plan->env, "WAYLAND_DISPLAY", "wayland-0");
        has_display = true;
    }
    if (add_runtime_socket(builder, "pulse/native", "pulse-native", why))
        strv_add_owned(&plan->env, xformat("PULSE_SERVER=unix:%s/pulse-native",
                                           strv_get(&plan->env, "XDG_RUNTIME_DIR")));
    add_runtime_socket(builder, "pipewire-0", "pipewire-0", why);
    add_gpu(builder, why);
    if (!has_display)
        strv_add(&plan->notices, "--x11 found no display that the box can reach: check DISPLAY or "
                                 "WAYLAND_DISPLAY (a forwarded display also needs --net)");
}
