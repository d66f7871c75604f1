/* A bind mount shows the same files under a second path, an alias. This finds the aliases of
 * secrets in the host's mount table, whose format proc_pid_mountinfo(5) describes. */
#include "sandbox/plan/secrets.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

/* The first fields of a line. */
enum {
    FIELD_MOUNT_ID,
    FIELD_PARENT_ID,
    FIELD_DEVICE,
    FIELD_ROOT,
    FIELD_MOUNT_POINT,
    FIELD_COUNT,
};

enum {
    OCTAL_DIGITS = 3,
    MOUNTS_PER_ALLOCATION = 64,
};

/* The strings point into the table's text. */
struct host_mount {
    const char *device; /* "major:minor" */
    const char *root;   /* the folder of that file system which is mounted */
    const char *mount_point;
    bool device_is_shared; /* another mount has the same device */
};

struct mount_table {
    char *text;
    struct host_mount *mounts;
    size_t count;
};

static void mount_table_free(struct mount_table *table)
{
    mem_free(&table->text);
    mem_free(&table->mounts);
}

/* Decodes a field in place. The kernel writes a space, tab, newline or backslash as \ooo. */
static const char *unescape(char *field)
{
    const char *in = field;
    char *out = field;

    while (*in) {
        if (*in != '\\' || strspn(in + 1, "01234567") < OCTAL_DIGITS) {
            *out++ = *in++;
            continue;
        }

        int code = 0;
        for (int i = 1; i <= OCTAL_DIGITS; i++)
            code = code * 8 + (in[i] - '0');
        *out++ = (char)code;
        in += 1 + OCTAL_DIGITS;
    }

    *out = '\0';
    return field;
}

static void parse_line(struct mount_table *table, char *line)
{
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = strsep(&line, " ");
        if (!fields[i])
            return;
    }

    struct host_mount mount = {
        .device = fields[FIELD_DEVICE],
        .root = unescape(fields[FIELD_ROOT]),
        .mount_point = unescape(fields[FIELD_MOUNT_POINT]),
    };
    for (size_t i = 0; i < table->count; i++) {
        if (text_is(table->mounts[i].device, mount.device)) {
            table->mounts[i].device_is_shared = true;
            mount.device_is_shared = true;
        }
    }

    if (table->count % MOUNTS_PER_ALLOCATION == 0)
        table->mounts = xresize(table->mounts, table->count + MOUNTS_PER_ALLOCATION, sizeof(mount));
    table->mounts[table->count++] = mount;
}

/* Returns the mount that a path lies on: the innermost one, and of those the last. */
static const struct host_mount *find_mount(const struct mount_table *table, const char *path)
{
    const struct host_mount *innermost = NULL;

    for (size_t i = 0; i < table->count; i++) {
        const struct host_mount *mount = &table->mounts[i];
        if (!path_within(path, mount->mount_point))
            continue;

        if (!innermost || strlen(mount->mount_point) >= strlen(innermost->mount_point))
            innermost = mount;
    }
    return innermost;
}

static void add_aliases_of(const struct mount_table *table, const char *path, struct strv *aliases)
{
    const struct host_mount *mount = find_mount(table, path);
    if (!mount || !mount->device_is_shared)
        return;

    /* The path as seen from the root of its file system. */
    autofree char *on_device = path_join(mount->root, path_below(path, mount->mount_point));

    for (size_t i = 0; i < table->count; i++) {
        const struct host_mount *other = &table->mounts[i];
        if (other == mount || !text_is(other->device, mount->device))
            continue;

        const char *relative = path_below(on_device, other->root);
        if (relative) {
            /* The other mount contains the path. */
            autofree char *alias = path_join(other->mount_point, relative);
            strv_add_unique(aliases, alias);
        } else if (path_within(other->root, on_device)) {
            /* The other mount shows something that lies in the path. */
            strv_add_unique(aliases, other->mount_point);
        }
    }
}

void secrets_add_aliases(struct strv *paths, const char *mountinfo)
{
    CLEANUP(mount_table_free) struct mount_table table = {.text = xstrdup(mountinfo)};
    char *rest = table.text;
    while (rest) {
        char *line = strsep(&rest, "\n");
        parse_line(&table, line);
    }

    /* The list grows meanwhile, and the aliases themselves need no search. */
    size_t original_count = paths->count;
    for (size_t i = 0; i < original_count; i++)
        add_aliases_of(&table, paths->items[i], paths);
}
