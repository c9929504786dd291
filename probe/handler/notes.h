/*
 * The instructions that make and find the notes of plan/note.h. They come before all else, and
 * leave the call's kept numbers on the program's stack, where compute.c finds them. A site only
 * builds its key and its numbers, and the rest is shared: the kernel's time to load a program grows
 * with its length times its uses of maps.
 *
 * Notes are kept in a hash map that drops the least recently used. That takes locks and several
 * hundred instructions, so a note goes there only if another has the slot of an array that its key
 * hashes to.
 */
#pragma once

#include "probe/handler/note_key.h"

size_t notes_value_size(const struct environment *environment);
size_t notes_slots_size(const struct environment *environment);

static inline bool notes_are_used(const struct site_notes *notes)
{
	return notes->tail.action || notes->claim.action || notes->call.action || notes->gate ||
	       notes->condition >= 0 || notes->is_silent;
}

/* In the map of landings, whose values say nothing. */
static inline struct note_key notes_landing_key(const struct site_notes *landing)
{
	return (struct note_key){ .id = landing->tail.id, .position = landing->landing };
}

/* The notes of one program. */
struct notes_job {
	struct assembler *code;
	const struct environment *environment;
	bool is_user;
	/* Where a hit goes on, where it is not to be recorded, and where a later one will be
	 * missed. */
	label passed, leave, lost;
	label make, find, gates[GATE_RETURN + 1]; /* private */
};

/* Once the rest of `job` is filled in. */
void notes_begin(struct notes_job *job);
/* Ends in a jump. */
void notes_emit_site(const struct notes_job *job, const struct reader *site,
		     const struct site_notes *notes);
/* After the last site. */
void notes_end(const struct notes_job *job);
/* For a site that has `within`. It is apart from the above, and comes after. */
void notes_emit_within(const struct emitter *emitter, const struct site_notes *notes, label shut);
