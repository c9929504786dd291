/* Where statements begin in a function, and which of its inlined copies each one belongs to. */
#pragma once

#include "dwarf/code/function.h"

struct mark {
	uint64_t address;
	const struct source_file *file;
	unsigned line, column, view;
	struct scope *owner; /* the function or inlined copy; see mark_owner() */
	bool is_call; /* no row: an inlined copy is entered here, for a call on this line */
};

static inline struct mark *mark_at(const GArray *marks, guint position)
{
	return &g_array_index(marks, struct mark, position);
}

/* Of struct mark, by address and then in the order that they are passed. */
GArray *mark_list(struct function *function);
/* The position of the first mark at or after `address`. */
guint mark_first(const GArray *marks, uint64_t address);
struct scope *mark_owner(struct function *function, struct mark *mark);
/* The innermost block of the mark's owner that is open there. */
struct scope *mark_block(struct function *function, struct mark *mark);
bool mark_same_file(const struct source_file *a, const struct source_file *b);
bool mark_same_place(const struct mark *a, const struct mark *b);
/* Where the mark for `row` stands, if gcc has merged its block's tail with another's. Else NULL. */
const struct mark *mark_forwarded(struct function *function, const struct line_row *row);
