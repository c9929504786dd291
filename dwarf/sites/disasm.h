/* A function's instructions with what is known about each, for people to read. */
#pragma once

#include "dwarf/code/function.h"

struct disasm_line {
	uint64_t address;
	char *text; /* with the name of what it calls or refers to */
	const struct source_file *file; /* NULL when unknown */
	unsigned line;
	char *inlined; /* the chain of inlined functions that it is from, outermost first; or NULL
			*/
	const char *obstacle; /* why it cannot take a probe, or NULL */
};

/* Of struct disasm_line, over all of its ranges. `objdump`, if not NULL, replaces capstone. */
GArray *disasm_function(struct function *function, const char *objdump, bool *by_objdump,
			GError **error);
