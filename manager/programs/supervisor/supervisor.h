/* The supervisor of one box: the state that its parts share. */
#pragma once

#include "programs/supervisor/terminal.h"
#include "registry/places.h"
#include "sandbox/backend/sandbox.h"
#include "session/client/running_box.h"
#include "session/protocol/messages.h"

struct event;

enum job_kind {
    JOB_AGENT,
    JOB_PROMPT,
    JOB_FOREGROUND,
    JOB_BACKGROUND
};

enum {
    JOBS_MAX = 1024,
    PEERS_MAX = 2048,
    CAPTURES_MAX = 16 /* of one peer at a time */
};

/* A connected client, unless the terminal has taken it over. */
struct peer {
    struct peer *next;
    struct supervisor *supervisor;
    struct link *link;
    enum {
        PEER_NEW,
        PEER_AWAITS_BOX,
        PEER_GREETED,
        PEER_SERVED
    } stage;
    cJSON *announced;      /* the job whose MSG_SPAWN comes next */
    struct buf held_spawn; /* the agent's, until the client's next message: its MSG_ATTACH */
    struct job *job;       /* that it owns, or else waits for */
    bool is_tied;          /* it also owns what that job leaves behind */
    enum {
        WANTS_START,
        WANTS_ALL,
        WANTS_END,
        WANTS_NOTHING_LEFT
    } interest;
    unsigned deferred_type; /* a request that waits for the agent's terminal to come or go, or 0 */
    struct buf deferred;
    unsigned captures; /* under way: it is freed when the last is done */
};

struct job {
    struct job *next;
    struct supervisor *supervisor;
    enum job_kind kind;
    int64_t id;
    cJSON *record; /* as `box ps` shows it */
    struct link *keeper;
    bool started;
    bool ended;     /* its command has */
    bool lingering; /* and has left processes behind */
    struct job_ending ending;
    struct job_streams *streams; /* of a background job */
    struct redactor *redactor;   /* of an agent, until its terminal takes it */
};

struct network {
    struct link *proxy;
    pid_t pid;            /* 0 before its start, and -1 after its end */
    struct peer *starter; /* while it has yet to configure the proxy */
    cJSON *asks, *refusals;
    int events;                /* the log */
    struct redact_rules rules; /* for the log: all that any job has asked for */
    struct redactor *redactor;
};

struct supervisor {
    struct event_base *base;
    struct places places;
    struct running_box box; /* clients get it as their greeting */
    const char *id;
    int logs;
    struct sandbox sandbox;
    struct link *init;
    enum {
        PHASE_STARTING,
        PHASE_RUNNING,
        PHASE_STOPPING,
        PHASE_GONE
    } phase;
    bool stop_was_asked;
    struct event *listener, *timer;
    int64_t idle_until;  /* how long the box stays up with nothing to do */
    int64_t quiet_until; /* no notification of a waiting call before this */
    struct peer *peers;
    struct job *jobs, *agent;
    int64_t last_job;
    struct terminal *terminal;
    struct git_watch *git;
    struct network network;
    unsigned finishing; /* terminals whose last screen is not saved yet */
};

/* life.c */

int life_begin(struct supervisor *supervisor, const struct launch *launch, struct error *err);

/* Stops the box, now or after the idle time, if nothing needs it. Call it after any change. */
void life_review(struct supervisor *supervisor);
void life_stop(struct supervisor *supervisor);

/* Stores one value in the box's record, as far as that works. */
void life_note(struct supervisor *supervisor, const char *key, cJSON *value);

/* git_watch.c: before the box starts, once it is ready, and when it is gone. */

void git_watch_prepare(struct supervisor *supervisor);
void git_watch_start(struct supervisor *supervisor);
void git_watch_end(struct supervisor *supervisor);

/* peers.c */

void peers_accept(struct supervisor *supervisor, int socket);

/* The box has started, or with `failure` has not. */
void peers_box_is_ready(struct supervisor *supervisor, const char *failure);

/* Forgets a peer whose link is gone or handed over. */
void peer_drop(struct peer *peer);
void peer_serve_hello(struct peer *peer, struct message *message, const cJSON *request);
PRINTF(2, 3) void peer_refuse(struct peer *peer, const char *format, ...);
void peer_reply(struct peer *peer, unsigned type, const cJSON *json);

/* requests.c */

/* The peer may be gone afterwards. */
void requests_serve(struct peer *peer, struct message *message);

/* Serves those that have waited for the agent's terminal. */
void requests_resume(struct supervisor *supervisor);

/* network.c */

void network_begin(struct supervisor *supervisor, struct peer *starter);
void network_end(struct supervisor *supervisor);
void network_serve_connect(struct peer *peer, struct message *message, const cJSON *request);
void network_serve_ready(struct peer *peer, struct message *message, const cJSON *request);

/* Adds an event to the box's log. Takes the object over, which may be NULL. */
void network_log(struct supervisor *supervisor, const char *kind, cJSON *event);

/* Has events redacted by these rules too, as the proxy cannot tell which job has caused one. */
void network_redact(struct supervisor *supervisor, const struct redact_rules *rules);

/* jobs.c */

void jobs_recover(struct supervisor *supervisor);
void jobs_start(struct peer *owner, enum job_kind kind, struct message *spawn);
struct job *jobs_find(const struct supervisor *supervisor, int64_t id);
void job_signal(struct job *job, unsigned type, int32_t number);

/* Ends the records of all jobs, when the box is gone. */
void jobs_abandon(struct supervisor *supervisor);

/* job_streams.c: the input and the log of a background job. */

/* `fds` gets the job's ends, for the caller to close. NULL with errno. */
struct job_streams *job_streams_open(struct supervisor *supervisor, int64_t job, int fds[2]);

/* Takes over a filter, or NULL, for all that goes to the log. */
void job_streams_filter(struct job_streams *streams, struct redact_filter *filter);

/* Logs what is waiting; with `is_last`, also what was held back. True if max_output has cut it. */
bool job_streams_drain(struct job_streams *streams, bool is_last);
int job_streams_send(struct job_streams *streams, const char *bytes, size_t len, bool then_close,
                     struct error *err);
void job_streams_close(struct job_streams *streams);
