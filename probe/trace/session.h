/*
 * The life of the probes of --trace and --count: added in a group of their own, and removed however
 * the command ends. An ftrace instance of the same name shows that their owner is alive.
 */
#pragma once

#include "probe/plan/plan.h"
#include "probe/scope/workload.h"
#include "probe/trace/request.h"
#include "tracefs/instance.h"
#include "tracefs/profile.h"
#include "tracefs/stream.h"

/* The kernel's default, some ten, loses the returns of a function that sleeps in many threads. */
#define SESSION_MAX_ACTIVE DEFINITION_MAX_ACTIVE

#define SESSION_PAUSE_MS 20

/* Threads in scope, by their numbers here and in the first PID namespace. Both are NULL for
 * everybody, and the second where they are not known. */
struct tasks {
	const GArray *tids, *kernel_tids;
};

/* Fails unless the second are known. */
bool session_check_numbers(struct tasks tasks, GError **error);

struct session;

/*
 * Renames the events of `plan` and adds them, as apply_commit() does. They are not yet enabled.
 * Both must outlive the session, which prints the plan's warnings as it starts and as it closes.
 * `borrowed` has the files of the installed probes that it will enable too: see subjects.h.
 */
struct session *session_open(struct plan *plan, const GPtrArray *borrowed,
			     const struct trace_request *request, GError **error);
/* Adds one more event in the same way, while the trace runs. */
bool session_add(struct session *session, struct plan_event *event, GError **error);
/* Says that no probe is enabled any more, so that their files may be written. */
void session_disarmed(struct session *session);
/* Removes the probes and ends the command. Returns the status that probe should exit with. */
int session_close(struct session *session);

/* False for one of the plan's events of which the kernel took no site. */
bool session_has_event(const struct session *session, const struct plan_event *event);
const struct instance *session_instance(const struct session *session);
struct stream *session_stream(const struct session *session);
/* This process, as the kernel's records number it. */
int session_self(const struct session *session);
/* On the clock of those records. */
uint64_t session_now(const struct session *session);
struct profile session_profile(const struct session *session, enum event_kind kind);

/* Calls `follow` with the threads in scope, perhaps several times. Those that they start later are
 * for it to follow. */
bool session_follow(struct session *session,
		    bool (*follow)(struct tasks tasks, void *context, GError **error),
		    void *context, GError **error);
/* Of int: those that such an event is to be opened for now. NULL for everybody. */
GArray *session_threads(const struct session *session);
/* Lets the command run, or says that probe is waiting for hits. Starts the clock. `hold` may be
 * NULL. */
bool session_start(struct session *session, const struct workload_hold *hold, GError **error);
/* Takes over `reason`, for which the session is over and probe fails. */
void session_abort(struct session *session, GError *reason);
/* Whether the process has ended, the time is up, a signal has come, or a file was overwritten. */
bool session_is_over(struct session *session);
bool session_was_interrupted(const struct session *session);
/* Whether it has failed, and so ended before it was meant to. */
bool session_was_cut_short(const struct session *session);
/* Sleeps for as long as new hits may wait. */
void session_pause(void);
