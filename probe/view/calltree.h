/*
 * From the entries and returns of --calls to trees. A hit belongs to a tree if it is in the same
 * thread or goroutine, and its return address and stack position show that the innermost call of
 * that tree made it. So a call that longjmp() or an exception has ended, or a fiber that is
 * suspended, never takes another's calls for its own.
 */
#pragma once

#include "probe/trace/tracer.h"

/* A tree shows no more calls than this. */
#define CALLTREE_MAX_CALLS 100000

struct call {
	const struct callgraph_function *function;
	const struct shown_event *event;
	GArray *fields, *results; /* of struct hit_value; the second is NULL until it returns */
	GArray *lent; /* by its return, for --where; may be NULL */
	bool is_result_bare; /* nothing says what type it has */
	const struct resolved_site *departure; /* by which it has jumped away, or NULL */
	uint64_t start, end;
	GPtrArray *calls; /* may be NULL */
	bool is_cut; /* it made more */

	/* Private. */
	uint64_t position, mark, witness, caller, callers_frame;
	unsigned level;
	bool is_shown, is_direct;
};

struct calltree {
	struct record start; /* without data */
	uint64_t goroutine; /* its address; 0 in any other language */
	struct call *top;
	const struct decoder *condition; /* of --where, or NULL */
	GArray *inputs; /* of that, as they were at the entry */
	const char *doubt; /* why it may lack calls, or have another's; or NULL */
};

struct calltrees;

/* `finish` is called with each tree, which it may change. */
struct calltrees *calltree_new(unsigned depth, void (*finish)(struct calltree *tree, void *context),
			       void *context);
void calltree_free(struct calltrees *trees);
void calltree_take(struct calltrees *trees, const struct hit *hit);
/* Finishes those whose top call has not returned. */
void calltree_flush(struct calltrees *trees);
