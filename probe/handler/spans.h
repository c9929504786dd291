/* The instructions that make and take the notes of plan/span.h, and the map that holds those. */
#pragma once

#include "probe/handler/note_key.h"

/* A descriptor, or -1. */
int spans_new_map(const struct environment *environment, GError **error);
/* Of struct span_note: those that are open. */
GArray *spans_list(const struct environment *environment);

/* The spans of one program. They come after its other notes, which their keys may need. */
struct spans_job {
	struct assembler *code;
	const struct environment *environment;
	/* Where a hit goes on, where it is not to be recorded, and where its span is lost. */
	label passed, leave, lost;
	label take, take_silently, drop_forerunner, keep_forerunner, open; /* private */
};

/* Once the rest of `job` is filled in. */
void spans_begin(struct spans_job *job);
/*
 * Ends in a jump. A beginning that `needs_record` only clears the way for spans_emit_open(). A key
 * that is no number takes a scratch buffer.
 */
void spans_emit_site(const struct spans_job *job, const struct emitter *emitter,
		     const struct span_site *span, uint32_t tag, bool needs_record);
/* After the last site. */
void spans_end(const struct spans_job *job);

/* For a beginning with its ticket in its record. Falls through, or goes to `failed`. */
void spans_emit_open(const struct emitter *emitter, const struct span_site *span, uint32_t tag,
		     label failed);
