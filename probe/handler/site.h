/* All that a program is to do at one of its sites. */
#pragma once

#include "probe/bpf/filter.h"
#include "probe/handler/notes.h"
#include "probe/handler/summing.h"
#include "probe/plan/ticket.h"

#define PROGRAM_KEY_MASK (RECORD_PAGE - 1)
#define PROGRAM_MAX_KEYS 2

struct program_site {
	const struct reader *reader;
	uint32_t tag;
	const struct value *way; /* not 0 if control goes on from the probe to the site; or NULL */
	const struct decoder *condition; /* NULL unless --where is tested here */
	struct site_notes notes;
	struct span_site span;
	struct ticket_key ticket;
	const struct tally_key *tally; /* NULL unless its hits are counted here */
	bool has_stack;
	bool is_in_scope; /* each hit is, as the event is open only for those threads */
	bool is_system_call; /* its tracepoint, which has none of the kernel's frames */
	struct value *const *go_marks; /* for its stack; may be NULL */
	bool counts_runs, is_witnessed; /* in `globals`, whoever's they are */
	/* What the hit may show of its address, under the mask. With none it must be alone. */
	uint16_t keys[PROGRAM_MAX_KEYS];
	unsigned key_count;
};
