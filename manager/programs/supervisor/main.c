/* box-supervisor: owns one running box, and serves its clients. box starts it; see
 * session/protocol/supervisor_start.h.
 *
 * usage: box-supervisor HELPER-ARGV... */
#include "programs/supervisor/supervisor.h"

#include "base/io.h"
#include "project/hostruns/hostruns.h"
#include "registry/busy.h"
#include "registry/project.h"
#include "registry/run_lock.h"
#include "session/log/job_log.h"
#include "session/protocol/supervisor_start.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    QUICK_MEASURE_MS = 200,
    SLOW_MEASURE_MS = 60000
};

/* Keeps restores away until the descriptors are closed, along with the run lock's. */
static void mark_busy(const struct supervisor *supervisor)
{
    autostrv struct strv writable = {0};
    running_box_list_writable(supervisor->box.path, supervisor->box.git, &writable);
    busy_mark(busy_open(&supervisor->places), BUSY_BOX, &writable);
}

static int set_up(struct supervisor *supervisor, char **helper_argv, struct error *err)
{
    autobuf struct buf text = {0};
    if (io_read_all(START_DESCRIPTION_FD, WIRE_PAYLOAD_MAX, &text) < 0)
        return fail_errno(err, "cannot read the box's description");
    close(START_DESCRIPTION_FD);
    struct running_box *box = &supervisor->box;
    autojson cJSON *description = json_parse(buf_text(&text), text.len, err);
    if (!description || running_box_from_json(description, box, err) < 0 ||
        places_find(&supervisor->places, err) < 0)
        return -1;
    supervisor->id = box->id;
    box->started = time(NULL);
    supervisor->logs = job_log_folder(&supervisor->places, supervisor->id, true);
    if (supervisor->logs < 0 || chdir("/") < 0 ||
        run_lock_announce(START_LOCK_FD, getpid(), box->socket) < 0)
        return registry_fail(&supervisor->places, err);
    mark_busy(supervisor);
    if (!(supervisor->base = event_base_new()))
        return fail_errno(err, "cannot make the supervisor's event loop");

    autolaunch struct launch launch = {.fd_count = box->helper_fds};
    launch.fds = xresize(NULL, launch.fd_count, sizeof(int));
    for (size_t i = 0; i < launch.fd_count; i++)
        launch.fds[i] = START_FIRST_FD + (int)i;
    for (; *helper_argv; helper_argv++)
        strv_add(&launch.argv, *helper_argv);
    return life_begin(supervisor, &launch, err);
}

/* Each job and client takes descriptors. The box has started by now, with the user's own limit. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* So that a list of stopped boxes needs no walk through their homes. */
static bool note_size(struct supervisor *supervisor, int patience_ms)
{
    uint64_t bytes, sessions;
    if (!project_measure(&supervisor->places, supervisor->id, supervisor->box.path,
                         io_clock_ms() + patience_ms, &bytes, &sessions))
        return false;
    autojson cJSON *changes = cJSON_CreateObject();
    struct error unused;
    json_set_int(changes, "size", (int64_t)bytes);
    json_set_int(changes, "sessions", (int64_t)sessions);
    json_set_int(changes, "last_used", time(NULL));
    registry_update(&supervisor->places, supervisor->id, changes, &unused);
    return true;
}

int main(int argc, char **argv)
{
    static struct supervisor supervisor;
    struct error err;
    if (argc < 2 || fcntl(START_CLIENT_FD, F_GETFD) < 0) {
        fputs("box-supervisor: only box starts this program\n", stderr);
        return 2;
    }
    /* The box must not be a child of the client that happened to start it. */
    pid_t child = fork();
    if (child > 0)
        return 0;
    if (child < 0)
        error_set_errno(&err, "cannot start the box's supervisor");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    if (child < 0 || set_up(&supervisor, argv + 1, &err) < 0) {
        if (supervisor.box.socket)
            unlink(supervisor.box.socket);
        wire_send(START_CLIENT_FD, MSG_ERROR, err.text, strlen(err.text));
        return 1;
    }
    raise_file_limit();
    event_base_dispatch(supervisor.base);

    hostruns_note_end(&supervisor.places, supervisor.box.path, supervisor.id);
    bool measured = note_size(&supervisor, QUICK_MEASURE_MS);
    io_close_from(START_LOCK_FD);
    if (!measured)
        note_size(&supervisor, SLOW_MEASURE_MS);
    return 0;
}
