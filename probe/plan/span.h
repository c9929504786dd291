/*
 * A span is a note (note.h) whose key the user chooses, and that is never dropped to make room:
 *
 *     --from 'begin key=r n=r->size uri=r->uri:string'     makes   r -> { time, n, ticket of uri }
 *     --to 'end key=r status'                              takes it, and is the hit
 *
 * Under --pending the ends only take notes, and the hits are those that are left. A call is then a
 * span from its entry to its returns, with the key that any call has.
 */
#pragma once

#include "probe/plan/note.h"

/* A million, and then some. */
#define SPAN_MAX_OPEN (1U << 20)
#define SPAN_MAX_KEPT 8

/* The value of a note in the kernel, which has only as many numbers as some beginning keeps. */
struct span_note {
	uint64_t digest; /* of its key; see handler/note_key.c */
	uint64_t time, ticket;
	uint32_t faults; /* a bit for each number */
	uint32_t tag; /* of the beginning */
	uint64_t numbers[SPAN_MAX_KEPT];
};

struct decoder;

/* What one site does for spans. */
struct span_site {
	struct note note; /* NOTE_MAKE at a beginning, and NOTE_TAKE at an end */
	const struct decoder *key; /* where that is no number; else NULL */
	bool is_in_kernel; /* else each hit is recorded, and probe pairs them */
	/* The reads of a beginning's numbers, or those by which an end gets them. -1 for none. */
	int kept[SPAN_MAX_KEPT];
	unsigned count;
	bool keeps_forerunner; /* an older note of the key stays, as a call that was abandoned */
	bool is_silent; /* an end that is no hit */
	bool is_for_all_tasks; /* an end that may come in an interrupt, or in a task out of scope */
};
