/*
 * From entries and returns to trees of calls. A hit belongs to a tree if it is in the same
 * thread or goroutine, and its return address and stack position show that the innermost call of
 * that tree made it. So a call that longjmp() or an exception has ended, or a fiber that is
 * suspended, never takes another's calls for its own.
 */
#pragma once

#include "probe/capture/notes.h"

/* A tree shows no more calls than this. */
#define CALLTREE_MAX_CALLS 100000

/* A hit of one site. */
struct captured_hit {
	const struct capture *capture;
	const struct record *record;
	uint64_t stretch; /* see struct noted_hit; only for a site that has notes */
	struct decoder_source source;
	GArray *fields, *offer; /* of struct hit_value. The second may be NULL */
};

struct calltrees;

/* `finish` takes over the hit of each tree. One that fails --where, or cannot be judged, is marked.
 */
struct calltrees *calltree_new(unsigned depth, void (*finish)(struct hit *tree, void *context),
			       void *context);
void calltree_free(struct calltrees *trees);
void calltree_take(struct calltrees *trees, const struct captured_hit *hit);
/* Finishes those whose top call has not returned. */
void calltree_flush(struct calltrees *trees);

/* A call of a top function that seems to be under way. It may have ended unseen, as by longjmp().
 */
struct open_call {
	const struct callgraph_function *function;
	uint64_t tree, start, position;
	uint32_t return_address; /* its low half; 0 if that is not known */
	bool may_have_jumped; /* to another function, which then has its frame */
	GArray *offer; /* of its entry */
};

/* Of struct open_call, the latest first: those of the hit's thread or goroutine. */
GArray *calltree_open_calls(const struct calltrees *trees, const struct captured_hit *hit);
