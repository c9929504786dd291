/* The lines of a function or of a source file that have code, and the sites of each. */
#pragma once

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/site.h"

struct listing {
	struct binary *binary;
	char *function; /* NULL for a whole file */
	const struct source_file *file;
	unsigned declared_line; /* of the function */

	/* Private. */
	GPtrArray *copies; /* of the function; borrowed */
	GArray *units; /* of die_ref: those that mention the file */
};

/* Both return arrays of struct listing, not empty. `found` must outlive its listings. */
GPtrArray *listing_of_functions(const struct instances *found, GError **error);
GPtrArray *listing_of_files(struct binary *binary, const char *file, GError **error);

/* Of unsigned, ascending: the lines from `first` to `last` that -L offers for probing. */
GArray *listing_lines(const struct listing *listing, unsigned first, unsigned last);
/* Appends the sites of a line, if it has any. */
bool listing_add_sites(const struct listing *listing, unsigned line, GPtrArray *sites,
		       GError **error);
