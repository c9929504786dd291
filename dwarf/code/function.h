/* The code of one function, with all that is inlined into it. Its binary owns it. */
#pragma once

#include "dwarf/code/cfg.h"
#include "dwarf/code/scope.h"
#include "dwarf/names/demangle.h"

struct function {
	struct binary *binary;
	uint64_t start; /* its symbol's address, which offsets count from */
	uint64_t entry; /* where every call passes: past the start on ppc64 ELFv2 */
	GArray *ranges; /* of struct range, sorted */
	const struct symbol *symbol; /* may be NULL */
	enum symbol_role role;
	struct scopes *scopes; /* NULL without DWARF */
	struct scope *root;

	/* Private. */
	struct cfg *code;
	bool is_decoded;
	GArray *rows;
	bool has_views, has_markers;
};

struct function *function_of_die(struct binary *binary, Dwarf_Die *subprogram);
/* From DWARF, else from symbols, else from the unwind tables. NULL when none knows the address. */
struct function *function_at(struct binary *binary, uint64_t address);

bool function_holds(const struct function *function, uint64_t address);
const struct language *function_language(const struct function *function);
/* Whether its DWARF is an assembler's. */
bool function_is_assembly(const struct function *function);
/* Readable, and without parameters. */
char *function_name(const struct function *function);

/* NULL when it cannot be decoded to its end. */
struct cfg *function_cfg(struct function *function);

/* Its part of the line table, as an array of struct line_row. */
const GArray *function_rows(struct function *function);
/* False when its line table is missing or damaged, so that it may lack rows. */
bool function_has_all_rows(struct function *function);
/* The position of the first row at or after `address`. */
guint function_first_row(struct function *function, uint64_t address);
/* The row that describes the instruction at `address`, or NULL. */
const struct line_row *function_row_at(struct function *function, uint64_t address);
const struct source_file *function_row_file(const struct function *function,
					    const struct line_row *row);
/* Whether it keeps its variables in fixed places, which its prologue fills, as at -O0. */
bool function_is_unoptimised(struct function *function);
/* The same, but false where optimised code with little debug info would look no different. */
bool function_is_surely_unoptimised(struct function *function);
/*
 * Whether one row of each statement is flagged as that, by the flow of control, as in Go's DWARF.
 * Go's own table has the same rows without the flags.
 */
bool function_has_go_statements(struct function *function);
/* Whether gcc has given every statement a row of its own, even those that have no code. */
bool function_has_markers(struct function *function);
/* The line that lines relative to this copy of a function count from, or 0. */
unsigned function_declared_line(struct function *function, struct scope *instance);
