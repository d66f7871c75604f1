/* The pipes of a background job: its output goes to a log, and `box send` feeds its input. */
#pragma once

#include "base/error.h"
#include "session/redact/redact.h"

struct event_base;
struct job_streams;

/* Creates the pipes, and the job's log in the directory `logs`. Sets `job_input` and `job_output`
 * to the job's ends, which the caller closes. Returns NULL with errno. */
struct job_streams *job_streams_open(struct event_base *base, int logs, int64_t job_id,
                                     int *job_input, int *job_output);

/* Passes all output through `filter`, which may be NULL, and takes that over. */
void job_streams_set_filter(struct job_streams *streams, struct redact_filter *filter);

/* Logs the output that is waiting in the pipe. With `is_last`, no more is expected, so it also logs
 * what the filter has held back. */
void job_streams_drain(struct job_streams *streams, bool is_last);

/* Whether the filter has cut the output short, because of max_output. */
bool job_streams_is_truncated(const struct job_streams *streams);

/* Queues input for the job. With `then_close`, the job sees the end of its input after that. */
int job_streams_send(struct job_streams *streams, const char *bytes, size_t len, bool then_close,
                     struct error *err);

/* Logs the last output, and frees the streams. Accepts NULL. */
void job_streams_close(struct job_streams *streams);
