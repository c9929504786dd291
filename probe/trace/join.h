/* From the readings of a hit, and the note of its entry, to its fields. */
#pragma once

#include "probe/trace/notes.h"

/* Of struct hit_value. Without `entry`, those that were recorded there are failed reads. */
GArray *join_fields(const struct capture *capture, struct reading *readings,
		    const struct entry_note *entry);
/*
 * The same, having made or taken the notes that are not kept in the kernel. NULL for a hit that
 * only makes a note, or that is of another function.
 */
GArray *join_hit(struct notes *notes, const struct capture *capture, const struct noted_hit *hit,
		 bool are_noted_in_kernel);
