/* The stack of a hit: the kernel's frames as it gave them, and the program's unwound from a copy.
 */
#pragma once

#include "probe/hit/codemap.h"
#include "probe/resolve/resolve.h"
#include "tracefs/record.h"

struct frame {
	uint64_t address;
	char *function; /* NULL when it is not known */
	uint64_t offset; /* from the function, or without one in the file */
	char *binary; /* NULL when it is not known */
};

struct stack {
	GArray *frames; /* of struct frame, the innermost first */
	bool is_cut;
};

/* `site` and its `binary` are NULL for an event that the kernel already had. */
struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct resolved_site *site, const struct plan_binary *binary);
void stack_clear(struct stack *stack);
