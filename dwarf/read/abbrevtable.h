/*
 * A unit's abbreviations by their codes. Each of a kernel's thousands of units has a table of its
 * own, but nearly all that they hold is alike, so a pool compiles each abbreviation once.
 */
#pragma once

#include "dwarf/read/abbrev.h"

struct abbrev_entry {
	uint64_t code;
	const struct abbrev *abbrev; /* belongs to the pool */
};

struct abbrev_table {
	size_t count;
	size_t in_order; /* this many entries have their position plus one as their code */
	bool refers_outside, refers_to_supplement;
	struct abbrev_entry entries[]; /* by code */
};

struct abbrev_pool {
	struct obstack abbrevs;
	struct abbrev_memo *memos; /* NULL at first */
	GArray *entries; /* of the table being read */
	size_t memory;
};

void abbrevtable_init_pool(struct abbrev_pool *pool);
void abbrevtable_clear_pool(struct abbrev_pool *pool);

/* One allocation, or NULL when the table is damaged. */
struct abbrev_table *abbrevtable_read(struct abbrev_pool *pool, struct cursor *cursor,
				      struct form_sizes sizes);
const struct abbrev *abbrevtable_search(const struct abbrev_table *table, uint64_t code);

static inline size_t abbrevtable_memory(size_t count)
{
	return sizeof(struct abbrev_table) + count * sizeof(struct abbrev_entry);
}

static inline const struct abbrev *abbrevtable_find(const struct abbrev_table *table, uint64_t code)
{
	return G_LIKELY(code - 1 < table->in_order) ? table->entries[code - 1].abbrev
						    : abbrevtable_search(table, code);
}
