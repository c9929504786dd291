/* Joins a hit to the note of its entry. */
#pragma once

#include "probe/capture/notes.h"

/*
 * Makes or takes the notes that are not kept in the kernel, and gives `source` what the entry has
 * lent. That is valid until the next call. False for a hit that only makes a note, or that is of
 * another function.
 */
bool join_hit(struct notes *notes, const struct capture *capture, const struct noted_hit *hit,
	      bool are_noted_in_kernel, struct decoder_source *source);
