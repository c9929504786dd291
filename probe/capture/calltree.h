/*
 * From the entries and returns of --calls to trees. A hit belongs to a tree if it is in the same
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
	GArray *fields; /* of struct hit_value */
};

struct calltrees;

/*
 * `finish` takes over the hit of each tree that does not fail --where. One that cannot be judged is
 * marked as that.
 */
struct calltrees *calltree_new(unsigned depth, void (*finish)(struct hit *tree, void *context),
			       void *context);
void calltree_free(struct calltrees *trees);
void calltree_take(struct calltrees *trees, const struct captured_hit *hit);
/* Finishes those whose top call has not returned. */
void calltree_flush(struct calltrees *trees);
