/* The notes of plan/note.h, where probe itself keeps them: for tracefs, and for what is no number.
 */
#pragma once

#include "probe/capture/capture.h"

/* What an entry has left. */
struct entry_note {
	uint64_t stretch;
	GArray *fields; /* of struct hit_value; may be NULL */
	struct reading kept[];
};

/* One hit, as far as notes go. Two hits have one `stretch` only if none was lost between them. */
struct noted_hit {
	const struct record *record;
	struct reading *readings;
	uint64_t stretch;
};

/* Where a call is, as no other is at the same time. */
struct note_place {
	uint64_t task, goroutine, position, mark;
};

/* False if the hit has failed to read that. */
bool notes_place(const struct note *note, const struct record *record,
		 const struct reading *readings, struct note_place *place);

/* What the note of a call or a span is found by; `text` is a key that is no number. Or NULL. */
GBytes *notes_key(const struct note *note, const struct noted_hit *hit, const char *text);

struct notes;

struct notes *notes_new(void);
void notes_free(struct notes *notes);

void notes_add_landing(struct notes *notes, const struct site_notes *landing);
/* Does what `site` asks for its tail call. False if the hit then has nothing to show. */
bool notes_watch_tail_call(struct notes *notes, const struct site_notes *site,
			   const struct noted_hit *hit);

/* `entry` and its `fields` are NULL for the note of a tail call. */
void notes_make(struct notes *notes, const struct note *note, const struct noted_hit *hit,
		const struct capture *entry, GArray *fields);
/* NULL if there is none that is sure to be of this call. It is valid until the next call. */
const struct entry_note *notes_find(struct notes *notes, const struct note *note,
				    const struct noted_hit *hit);
