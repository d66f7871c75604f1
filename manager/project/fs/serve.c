/* Takes one request and answers it. This is a fork of init that executes nothing: so it depends on
 * no file in the box, and stays as closed to other jobs as init is. */
#include "project/fs/serve.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*run)(struct fs_call *call);
    size_t min_paths;
} operations[] = {
    {"read", fs_read, 1}, {"write", fs_write, 1}, {"ls", fs_list, 1},
    {"stat", fs_stat, 1}, {"mkdir", fs_mkdir, 1}, {"mv", fs_move, 2},
    {"rm", fs_remove, 1}, {"patch", fs_patch, 0}, {"watch", fs_watch, 1},
};

void fs_send(unsigned type, const void *data, size_t len)
{
    if (wire_send(STDIN_FILENO, type, data, len) < 0)
        _exit(1);
}

void fs_tell(struct fs_item item, const char *name, const char *path, const char *other)
{
    autobuf struct buf payload = {0};
    buf_add(&payload, &item, sizeof(item));
    buf_printf(&payload, "%s%c%s%c%s%c", name, 0, path, 0, other ? other : "", 0);
    fs_send(FS_ITEM, payload.data, payload.len);
}

int fs_receive(struct fs_call *call, struct message **block)
{
    *block = wire_receive(&call->reader, STDIN_FILENO, -1);
    if (!*block || ((*block)->type != FS_DATA && (*block)->type != FS_END))
        return fs_fail(&call->err, EPIPE, "the input broke off; nothing was changed");
    return (*block)->type == FS_DATA;
}

void fs_hold_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

static int add_path(struct fs_call *call, const char *path, const char *home)
{
    if (!*path)
        return fs_fail(&call->err, ENOENT, "the path is empty; `.` is the current folder");
    bool at_home = home && path_within(path, "~");
    strv_add_owned(&call->paths, at_home ? xformat("%s%s", home, path + 1) : xstrdup(path));
    return 0;
}

static int run(struct fs_call *call, const struct job_spec *spec)
{
    const char *folders[] = {spec->cwd, spec->cwd_over};
    struct message *message = wire_receive(&call->reader, STDIN_FILENO, -1);
    if (!message || !message_read(message, &call->request, sizeof(call->request)) ||
        call->request.version != FS_VERSION)
        return fail(&call->err, "another version of box started this box; `box stop` it first");
    for (size_t i = 0; i < COUNT(folders); i++)
        if (folders[i] && chdir(folders[i]) < 0)
            return fail_errno(&call->err, "cannot start in %s in the box", folders[i]);
    for (size_t i = 2; i < spec->argv.count; i++)
        if (add_path(call, spec->argv.items[i], strv_get(&spec->env, "HOME")) < 0)
            return -1;
    for (size_t i = 0; i < COUNT(operations); i++)
        if (text_is(operations[i].name, spec->argv.items[1]) &&
            call->paths.count >= operations[i].min_paths)
            return operations[i].run(call);
    return fail(&call->err, "this box does not know the operation; `box stop` it first");
}

int fs_serve(const struct job_spec *spec)
{
    static struct fs_call call;
    sigset_t none;
    io_close_from(3);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, "box-fs");
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    fs_passing_sweep();
    int result = run(&call, spec);
    fs_passing_end();
    if (result == 0) {
        fs_send(FS_END, NULL, 0);
        return 0;
    }
    autobuf struct buf payload = {0};
    int32_t code = call.err.code;
    buf_add(&payload, &code, sizeof(code));
    buf_add_text(&payload, call.err.text);
    fs_send(FS_ERROR, payload.data, payload.len);
    return 1;
}
