/*
 * The life of the probes of --trace and --count: added in a group and an instance of their own,
 * limited to the processes in scope, and removed however the command ends.
 */
#pragma once

#include "probe/cli/options.h"
#include "probe/plan/plan.h"
#include "tracefs/stream.h"

struct session;

/*
 * Renames the events of `plan` and adds them, as apply_commit() does. They are not yet enabled.
 * `plan` must outlive the session, which prints its warnings as it starts and as it closes.
 */
struct session *session_open(struct plan *plan, const struct options *options, GError **error);
/* Removes the probes and ends the command. Returns the status that probe should exit with. */
int session_close(struct session *session);

const struct instance *session_instance(const struct session *session);
struct stream *session_stream(const struct session *session);

/* Turns recording into the ring buffers on or off. */
bool session_record(struct session *session, bool on, GError **error);
/* Lets the command run, or says that probe is waiting for hits. Starts the clock. */
bool session_start(struct session *session, GError **error);
/* Whether the process has ended, the time is up, a signal has come, or a file was overwritten. */
bool session_is_over(struct session *session);
bool session_was_interrupted(const struct session *session);
/* Sleeps for as long as new hits may wait. */
void session_pause(void);
/* Warns of the hits that kernel probes could not take. */
void session_report_missed(const struct session *session);
