/* Joins a hit to the note of its entry. */
#pragma once

#include "probe/capture/notes.h"

struct join {
	struct notes *notes;
	bool are_noted_in_kernel;
	uint64_t open_calls; /* see `counts_calls` in plan/note.h; 0 where the kernel counts them */
};

/*
 * Makes or takes the notes that are not kept in the kernel, and gives `source` what the entry has
 * lent. That is valid until the next call. False for a hit that only makes a note, or that is of
 * another function.
 */
bool join_hit(struct join *join, const struct capture *capture, const struct noted_hit *hit,
	      struct decoder_source *source);
