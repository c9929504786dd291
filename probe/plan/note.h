/*
 * How one hit finds an earlier one of the same call. The earlier leaves a note under the call's
 * position on the stack, which the later has too:
 *
 *     f:  push %rbx      sp + 8 = 0x7ffc1230    the entry makes a note, with the numbers to keep
 *         ...
 *         ret            sp + 8 = 0x7ffc1230    the return takes it
 *
 * No two calls that are under way on stacks of their own have one position, however they recurse,
 * and whichever thread, fiber or signal handler runs them. Coroutines that share a stack are told
 * apart by a mark: see dwarf/vars/call_identity.h. A call that longjmp() or an exception ends
 * leaves its note behind. The next call that could find it writes over it first.
 *
 * BPF programs keep their notes in a map (handler/notes), and for tracefs probe does
 * (capture/notes).
 */
#pragma once

#include "probe/plan/claim.h"

#include <stdbool.h>
#include <stdint.h>

/* When there are more, the notes that have gone unused for longest are dropped. */
#define NOTE_MAX_PENDING (1U << 15)

enum note_action {
	NOTE_NONE,
	NOTE_MAKE,
	NOTE_READ, /* as a line does, which the call may come to again */
	NOTE_TAKE,
	NOTE_HAND_ON, /* takes it and makes `next_id`; if there is none, drops that one too */
	NOTE_AWAIT, /* makes it if the return address is a landing of `id`, and it is not there yet
		     */
};

/* Who finds a note. */
enum note_reach {
	NOTE_IN_PROCESS,
	NOTE_IN_THREAD,
	NOTE_EVERYWHERE,
};

struct note {
	enum note_action action;
	uint32_t id; /* from 1, of the sites that share notes */
	int position, goroutine,
		mark; /* of the site's reads, or -1. A span's key is its position */
	enum note_reach reach;
	uint32_t next_id;
};

/*
 * An entry also keeps a witness, which a later site must read alike to be of the same call. Its low
 * half is that of the return address. But another tracer's return probe may replace that with the
 * kernel's trampoline, which starts a page. A site that reads 0 has no witness.
 */
#define NOTE_TRAMPOLINE_MASK 0xfff

static inline bool note_witness_agrees(uint64_t kept, uint64_t now)
{
	bool are_true = now & NOTE_TRAMPOLINE_MASK && kept & NOTE_TRAMPOLINE_MASK;

	return !now || (kept ^ now) >> (are_true ? 0 : 32) == 0;
}

/* Some hits matter only while their thread or goroutine is in a call of the top function. */
enum gate {
	GATE_NONE,
	GATE_OPENS,
	GATE_CLOSES,
	GATE_ENTRY,
	GATE_RETURN,
};

/* The `int`s are of the site's reads, or -1. */
struct site_notes {
	int condition; /* a hit where this is 0 is none */
	struct note tail; /* watches a tail call, so a hit that finds none is another function's */
	int return_address; /* as linked: for NOTE_AWAIT, and for an entry with a gate */
	uint64_t landing; /* the return address whose note it takes, if it is a landing; else 0 */
	struct claim_notes claim;
	struct note call; /* pairs with the entry */
	int witness;
	enum gate gate; /* goes by the reads of `call` */
	bool counts_calls; /* those that have begun and not returned */
	struct note
		within; /* NOTE_READ if the site is of no call of a tree, yet needs an open gate */
	bool is_gate_in_program; /* that one, and not in the kernel */
	bool is_silent; /* its hits have nothing to record */
	/* Of a return that is probed in the callers: see dwarf/vars/shortcuts.h. Only on BPF. */
	bool is_bypass; /* it makes a void note in the place of the call's, which is no hit's */
	bool needs_note; /* with none at all, nobody can tell whether this is a return */
	bool records_awaited; /* else a hit that has made its NOTE_AWAIT is not recorded */
};

#define NOTE_NO_NOTES ((struct site_notes){ .condition = -1, .return_address = -1, .witness = -1 })
