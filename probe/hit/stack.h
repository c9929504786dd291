/* The stack of a hit: the kernel's frames as it gave them, and the program's unwound from a copy.
 */
#pragma once

#include "probe/hit/codemap.h"
#include "probe/resolve/resolve.h"
#include "tracefs/record.h"

/*
 * Its strings live as long as the process, and are NULL when they are not known. An inlined call
 * has the address, symbol, offset and binary of the frame that holds its code.
 */
struct frame {
	uint64_t address;
	const char *function; /* as the source names it */
	const char *symbol; /* which may be that of a clone or a part: `f.isra.0`, `f.cold` */
	uint64_t offset; /* from the symbol, or without one in the file */
	const char *binary;
	const char *file;
	unsigned line; /* 0 without a file */
	bool is_inlined; /* into the next frame */
};

struct stack {
	GArray *frames; /* of struct frame, the innermost first */
	bool is_cut;
};

/* `site` and its `target` are NULL for an event that the kernel already had. */
struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct resolved_site *site, const struct target *target);
void stack_clear(struct stack *stack);
