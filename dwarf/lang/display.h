/*
 * The `:TYPE`s that say how to show a value, beyond the kernel's own. Each is one row of a table:
 * how it takes a variable, what text it makes at a hit, and what a text means in a comparison.
 */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/values/value.h"

/* What is to be shown: a number, or bytes. */
struct displayed {
	struct type *type;
	uint64_t number;
	struct bytes bytes;
};

struct display {
	const char *name;
	enum type_display display; /* of the result of `apply` */
	unsigned size; /* that it takes; 0 for that of any integer */
	const char *needs; /* for a message */
	/* Borrows a typed variable. NULL if that is not what it needs. */
	struct value *(*apply)(const struct display *row, const struct machine *machine,
			       const struct value *variable);
	/* The rest may be NULL. This returns NULL for a number that is to stay one. */
	char *(*describe)(const struct displayed *what);
	/* A truth for whether `value` is what `text` stands for. NULL if that stands for nothing.
	 */
	struct value *(*equals)(const struct machine *machine, const struct value *value,
				const char *text);
};

/* NULL if there is no such row. */
const struct display *display_named(const char *name);
const struct display *display_of(const struct type *type);
/* The result is typed, and unavailable if the row does not fit. */
struct value *display_apply(const struct display *row, const struct machine *machine,
			    const struct value *variable);
