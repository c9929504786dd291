/* The source's calls that are under way at one address: a function, and those inlined into it. */
#pragma once

#include "dwarf/code/function.h"

/* Its strings are interned, so they outlive the binary. */
struct source_frame {
	const char *function; /* NULL when it is not known */
	const char *file; /* NULL when that or the line is not known */
	unsigned line;
};

struct frames {
	const char *symbol; /* demangled, with any `.cold` or `.isra.0`; NULL without one */
	uint64_t start; /* of that symbol */
	guint count; /* at least 1 */
	struct source_frame items[]; /* the innermost first; all but the last are inlined */
};

/* The binary keeps the results of both, so to ask again costs one look-up. */
const struct frames *frames_at(struct binary *binary, uint64_t address);
/*
 * Statements of several inlined copies may share one address. This gives the frames of the one in
 * `scope`, at that line.
 */
const struct frames *frames_of_statement(struct function *function, uint64_t address,
					 struct scope *scope, const struct source_file *file,
					 unsigned line);
