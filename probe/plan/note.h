/*
 * How one hit finds an earlier one of the same call. The earlier leaves a note under the call's
 * position on the stack, which the later has too:
 *
 *     f:  push %rbx      sp + 8 = 0x7ffc1230    the entry makes a note, with the numbers to keep
 *         ...
 *         ret            sp + 8 = 0x7ffc1230    the return takes it
 *
 * No two calls that are under way in a process have one position, however they recurse, and
 * whichever thread, fiber or signal handler runs them. A call that longjmp() or an exception ends
 * leaves its note behind. The next call at that position writes over it before it can return.
 *
 * BPF programs keep their notes in a map (bpf/notes), and for tracefs probe does (trace/notes).
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When there are more, the notes that have gone unused for longest are dropped. */
#define NOTE_MAX_PENDING (1U << 15)

enum note_action {
	NOTE_NONE,
	NOTE_MAKE,
	NOTE_READ, /* as a line does, which the call may come to again */
	NOTE_TAKE,
};

struct note {
	enum note_action action;
	uint32_t id; /* from 1, of the sites that share notes */
	int position, owner; /* two of the site's reads; the second may be -1 */
	bool is_by_thread; /* else any thread of the process finds it */
};

/* Under --calls, the hits of other functions matter only while the top one runs. */
enum gate {
	GATE_NONE,
	GATE_OPENS,
	GATE_CLOSES,
	GATE_ENTRY,
	GATE_RETURN,
};

struct site_notes {
	struct note tail; /* follows a tail call, so a hit that finds none is another function's */
	struct note call; /* pairs with the entry; `owner` is the goroutine */
	enum gate gate; /* goes by the reads of `call` */
	bool is_silent; /* its hits have nothing to record */
};
