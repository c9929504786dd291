/* The reads of one site as the arguments of its definition, for the kernel's own interpreter. */
#pragma once

#include "probe/trace/formula.h"

enum {
	FETCHER_ARG_TAG,
	FETCHER_ARG_COMM,
};

/* How one read is put together from arguments. */
struct fetched {
	/* The number; or the address of the bytes, if it is needed to judge them. */
	struct value *formula;
	struct value *count;
	int arg; /* the first that holds the bytes; the others follow it in the record */
	int word_before; /* the argument with the 8 bytes before them, or -1 */
	unsigned size; /* of the window; 0 for a string that the kernel measures itself */
	unsigned unit; /* of its loads */
	bool is_certain; /* to be readable */
};

struct fetcher {
	struct reader reader;
	struct leaves leaves;
	GArray *fetched; /* for each read */
	unsigned strings; /* that the kernel measures, besides the thread's name */
	bool with_stacks;
	const struct record_form *form; /* once the event exists */
};

struct reader *fetcher_new(const struct lowering *where, const struct plan_site *place,
			   unsigned tag, bool with_stacks);
/* Whether a record may be larger than perf takes. The kernel would drop it, with a WARN. */
bool fetcher_outgrows_perf(const struct fetcher *fetcher);
/* The caller frees it. */
struct record_form *fetcher_form(const struct layout *layout, const struct event_def *def);
