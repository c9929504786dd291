/* Which DIEs answer to a name, an address or a source file, without walking the DWARF. */
#pragma once

#include "dwarf/elf/elffile.h"
#include "dwarf/read/dieref.h"

struct index;

/* A subprogram that has code, or an inlined copy of one. */
struct index_function {
	die_ref die;
	die_ref outer; /* the subprogram whose code holds it: `die` itself when out of line */
	uint64_t symbol; /* where its linkage name is in the main .debug_str; 0 says nothing */
};

/*
 * Lookups by name take the key (see indexkey.h) of DW_AT_name, which may stand at the end of a
 * chain of DW_AT_abstract_origin and DW_AT_specification. Results are in file order, and never
 * NULL. Functions that the linker dropped are left out, with the copies in them.
 */
GArray *index_functions(const struct index *index, const char *key); /* of struct index_function */
/* Variables outside functions that have a location or a constant value. */
GArray *index_variables(const struct index *index, const char *key); /* of die_ref */
/* Definitions of structs, classes and unions: one for each name, size and declaration line. */
GArray *index_types(const struct index *index, const char *key); /* of die_ref */

struct index_keys {
	size_t part, offset;
};

/* The keys of functions, some more than once, and then NULL. `place` starts as zeros. */
const char *index_next_key(const struct index *index, struct index_keys *place);

/*
 * All functions, one batch at a time, and then NULL. `place` starts as 0.
 * `base_name`, unless NULL, leaves out those that cannot be declared in a file of that name.
 */
GArray *index_next_functions(const struct index *index, const char *base_name, size_t *place);
size_t index_batch_count(const struct index *index);
/* Where the ranges of the out-of-line ones among those start. */
GArray *index_function_starts(const struct index *index,
			      const char *base_name); /* of uint64_t, sorted */

/* The subprograms with a range that holds `address`: several where the linker folded them. */
GArray *index_functions_at(const struct index *index, uint64_t address); /* of die_ref */
/* The root DIEs of the units with code whose line table lists a file of this base name. */
GArray *index_units_with_file(const struct index *index, const char *base_name); /* of die_ref */

/* The unit that holds `ref`, if it refers to no other unit and so can be opened alone. */
bool index_standalone_unit(const struct index *index, die_ref ref, die_ref *start, uint64_t *size);
/* Why some units are missing from the index, or NULL. */
const char *index_gap(const struct index *index);

/* Borrows images of one part or more each. NULL when the bytes are something else. */
struct index *index_open(const struct bytes *images, size_t count);
void index_free(struct index *index);
/* Those of all units with code. */
GArray *index_units(const struct index *index); /* of die_ref */
