/* The command after `--`. It is forked first and held, so that none of it runs untraced. */
#pragma once

#include "tracefs/stream.h"

struct workload;

/* The path of the program that `name` stands for, or an error, before anything is changed. */
char *workload_find(const char *name, GError **error);

/* The child marks `stream` before it waits. With `to_stderr` its stdout goes to stderr. */
struct workload *workload_fork(char *const *argv, bool to_stderr, const struct stream *stream,
			       GError **error);

/* What to do while the command is held at its entry point. If that fails, it is killed. */
struct workload_hold {
	bool (*run)(int pid, void *context, GError **error);
	void *context;
};

/* `hold` may be NULL. */
bool workload_start(struct workload *workload, const struct workload_hold *hold, GError **error);
bool workload_has_ended(struct workload *workload);
/*
 * Sends `signal` unless that is 0, waits a while, and frees the workload. Returns its exit status
 * as a shell would, or -1 if it is still running.
 */
int workload_finish(struct workload *workload, int signal);
int workload_pid(const struct workload *workload);

/* Once the command has ended: a process that it has left running, or 0. */
int workload_orphan(const struct workload *workload);
