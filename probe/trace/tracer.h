/* One trace: its engines in a session, and their records as hits, in the order of their times. */
#pragma once

#include "probe/capture/capture.h"
#include "probe/trace/session.h"

struct tracer;

/* Arms the probes, and lets the command run. Both arguments must outlive it. */
struct tracer *tracer_open(const struct subjects *subjects, const struct trace_request *request,
			   GError **error);
/* Removes the probes and ends the command. Returns the status that probe should exit with. */
int tracer_close(struct tracer *tracer);
void tracer_free(struct tracer *tracer);
typedef struct tracer tracer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tracer, tracer_free)

const struct captures *tracer_captures(const struct tracer *tracer);
/* Whether the session is over, or the probes fire too often. */
bool tracer_is_over(struct tracer *tracer);
bool tracer_was_interrupted(const struct tracer *tracer);
/* Disarms the probes. What they have recorded can still be read. */
void tracer_stop(struct tracer *tracer);

enum tracer_step {
	TRACER_HIT,
	TRACER_NOTHING, /* a record that is not to be shown */
	TRACER_CAUGHT_UP,
};

/* Reads one record. The hit is valid until the next call. */
enum tracer_step tracer_next(struct tracer *tracer, struct hit **hit);
/* Hands over what the kernel has counted since the last time. The last time is just before it
 * stops. */
void tracer_collect(struct tracer *tracer, void (*take)(struct hit *hit, void *context),
		    void *context);
/* Sleeps for as long as new records may wait. */
void tracer_pause(struct tracer *tracer);
/* On the clock of the hits. */
uint64_t tracer_now(const struct tracer *tracer);
/* How many hits have been lost so far. It is complete once it has stopped, and caught up. */
uint64_t tracer_lost(struct tracer *tracer);
/* Why hits may have been missed so far, besides those; or NULL. */
const char *tracer_doubt(const struct tracer *tracer);
/* Warns of such hits, at the end. */
void tracer_report_missed(struct tracer *tracer);
