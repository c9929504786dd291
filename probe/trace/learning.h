/* Adds the landings that departures point to, and holds their hits back meanwhile: see
 * plan/claim.h. */
#pragma once

#include "probe/capture/calltree.h"
#include "probe/trace/coverage.h"

/* Each costs a trap at every call from its place, and a wait for the kernel at the end. */
#define LEARNING_MAX_LANDINGS 64

struct learning_context {
	struct engine *engine; /* the BPF one */
	struct session *session;
	struct coverage *coverage;
	struct targets *targets;
	/* Takes over the hit of a departure whose return will not be seen. */
	void (*release)(struct hit *hit, void *context);
	void *context;
};

struct learning;

struct learning *learning_new(const struct learning_context *context);
void learning_free(struct learning *learning);
/* Of a departure that has made a claim. Takes over `hit`, which is NULL if it fails --where. */
void learning_take(struct learning *learning, const struct captured_hit *departure,
		   struct hit *hit);
/* Looks which of the calls are over. Call it often. */
void learning_review(struct learning *learning);
/* Releases all that have not landed, and adds no more. */
void learning_stop(struct learning *learning);
