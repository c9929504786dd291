/* One pass over the index and the symbols, for the functions that a name or a glob matches. */
#pragma once

#include "dwarf/lookup/function_instance.h"

struct instances_query {
	const char *name; /* a name as people write it, a symbol, or a glob */
	const char *file; /* where it is declared; may be NULL */
	bool no_inlines;
	guint enough; /* the search may stop once it has so many; 0 for no limit */
	bool is_for_sites; /* what it takes to place those may be got ready meanwhile */
};

struct instances {
	GPtrArray *all; /* of struct function_instance, by address */
	bool by_glob;
	bool is_partial; /* it did stop; set also when the search fails */
};

/*
 * Adds to `found->all`, in no order, and takes the name as a glob if `found->by_glob`. Copies that
 * are declared in another file than the query's may be among them. Finding none is no failure.
 */
bool search_functions(struct binary *binary, const struct instances_query *query,
		      struct instances *found, GPtrArray *notes, GError **error);
