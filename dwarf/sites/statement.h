/* Where statements begin in a function, and which of its inlined copies each one belongs to. */
#pragma once

#include "dwarf/code/function.h"

struct statement {
	uint64_t address;
	const struct source_file *file;
	unsigned line, column, view;
	struct scope *owner; /* the function or inlined copy; see statement_owner() */
	bool is_call; /* no row: an inlined copy is entered here, for a call on this line */
};

static inline struct statement *statement_at(const GArray *marks, guint position)
{
	return &g_array_index(marks, struct statement, position);
}

/* Of struct statement, by address and then in the order that they are passed. */
GArray *statement_list(struct function *function);
/* The position of the first mark at or after `address`. */
guint statement_first(const GArray *marks, uint64_t address);
struct scope *statement_owner(struct function *function, struct statement *mark);
/* The innermost block of the mark's owner that is open there. */
struct scope *statement_block(struct function *function, struct statement *mark);
bool statement_same_file(const struct source_file *a, const struct source_file *b);
bool statement_same_place(const struct statement *a, const struct statement *b);
/* Where the mark for `row` stands, if gcc has merged its block's tail with another's. Else NULL. */
const struct statement *statement_forwarded(struct function *function, const struct line_row *row);
