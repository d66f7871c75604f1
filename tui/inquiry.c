#include "tui/inquiry.h"

#include "base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SUMMARY_MAX = 16 << 20,
    PATCH_MAX = 1 << 20,
    ERRORS_MAX = 8192,
    NICENESS = 10 /* the agents come first */
};

/* Writes past `cap` fail, which ends the child. */
static int capped_file(off_t cap)
{
    autoclose int fd = memfd_create("inquiry", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, cap) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return -1;
    return fd_take(&fd);
}

static int start(struct inquiry *inquiry, const char *const *argv, off_t cap, struct error *err)
{
    inquiry_cancel(inquiry);
    autofree char *program = spawn_program_path("box");
    autoclose int output = capped_file(cap), errors = capped_file(ERRORS_MAX);
    if (output < 0 || errors < 0)
        return fail_errno(err, "cannot make room for the changes");
    struct spawn spawn = {program, (char *const *)argv, environ, (int[]){-1, output, errors},
                          3,       .new_session = true};
    pid_t pid = spawn_start(&spawn, err);
    if (pid < 0)
        return -1;
    setpriority(PRIO_PROCESS, (id_t)pid, NICENESS);
    *inquiry = (struct inquiry){pid, fd_take(&output), fd_take(&errors)};
    return 0;
}

int inquiry_start_summary(struct inquiry *inquiry, const char *id, const char *path,
                          struct error *err)
{
    const char *argv[] = {"box", "diff", "-b", id, "--json", "--brief", path, NULL};
    return start(inquiry, argv, SUMMARY_MAX, err);
}

int inquiry_start_patch(struct inquiry *inquiry, const char *id, const char *path,
                        struct error *err)
{
    const char *argv[] = {"box", "diff", "-b", id, "--patch", "--color", path, NULL};
    return start(inquiry, argv, PATCH_MAX, err);
}

/* The child shares the file's offset, which so tells how much it wrote. */
static void take_text(int *fd, struct buf *text)
{
    off_t written = lseek(*fd, 0, SEEK_CUR);
    ssize_t len =
        written > 0 ? pread(*fd, buf_reserve(text, (size_t)written), (size_t)written, 0) : 0;
    if (len > 0)
        buf_commit(text, (size_t)len);
    fd_close(fd);
}

bool inquiry_collect(struct inquiry *inquiry, struct answer *answer)
{
    struct rusage usage = {0};
    int status = 1;
    if (!inquiry->pid || wait4(inquiry->pid, &status, WNOHANG, &usage) == 0)
        return false;
    answer->failed = status != 0;
    answer->cpu_ms = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                     (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
    take_text(&inquiry->output, &answer->output);
    take_text(&inquiry->errors, &answer->errors);
    inquiry->pid = 0;
    return true;
}

void inquiry_cancel(struct inquiry *inquiry)
{
    if (!inquiry->pid)
        return;
    kill(inquiry->pid, SIGKILL);
    spawn_wait(inquiry->pid);
    fd_close(&inquiry->output);
    fd_close(&inquiry->errors);
    inquiry->pid = 0;
}

cJSON *answer_summary(const struct answer *answer)
{
    struct error ignored;
    return answer->failed ? NULL
                          : json_parse(buf_text(&answer->output), answer->output.len, &ignored);
}

void answer_free(struct answer *answer)
{
    buf_free(&answer->output);
    buf_free(&answer->errors);
}
