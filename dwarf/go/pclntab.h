/*
 * The table by which Go's runtime prints tracebacks, and which no stripping removes. It has a
 * record for each function, which points to lists that say, for each stretch of its code, the file,
 * the line, the size of the frame and the inlined call. Go's runtime/symtab.go is its definition.
 *
 * This reads the two formats since Go 1.18, for little-endian processors with 8-byte words.
 */
#pragma once

#include "dwarf/base/bytes.h"
#include "dwarf/base/failure.h"

#define PCLNTAB_NONE UINT32_MAX

struct pclntab {
	struct bytes names, files; /* strings, of which the last one ends */
	struct bytes units, lists, functions;
	uint32_t count;
	unsigned quantum; /* the unit of distances in the code */
	bool has_start_lines; /* since Go 1.20 */
	uint8_t wrapper_kind;

	/* The table does not say where these are: see moduledata.h. */
	uint64_t text;
	struct bytes inline_trees;
};

/* What is known of a source function, whether it is inlined or not. */
struct pclntab_source {
	uint32_t name; /* in `names`; different for each function, even if their names are equal */
	uint32_t start_line; /* 0 when unknown */
	bool is_wrapper; /* generated, to pass a call on */
};

enum pclntab_list {
	PCLNTAB_FRAME_SIZES,
	PCLNTAB_FILES,
	PCLNTAB_LINES,
	PCLNTAB_INLINED_CALLS, /* -1 for the function's own code */
	PCLNTAB_LIST_COUNT,
};

struct pclntab_function {
	struct pclntab_source source;
	struct range range; /* with the padding up to the next function */
	uint32_t argument_size; /* the room that a caller makes on the stack */
	bool is_assembly;
	bool is_outermost; /* has no caller */
	bool switches_stack;

	/* Private. */
	uint32_t lists[PCLNTAB_LIST_COUNT], unit, inline_tree;
};

/* A list is an array of these, in order. Each starts where the one before ends. */
struct pclntab_run {
	uint32_t end; /* from the function's start */
	int32_t value;
};

struct pclntab_call {
	struct pclntab_source callee;
	uint32_t
		position; /* of an instruction that has the file, line and inlined call around it */
};

/* Whether these bytes open as a table of any format does. */
bool pclntab_starts(struct bytes bytes);
/* Takes such bytes, which may go on after the table. A message completes "the table ...". */
bool pclntab_open(struct pclntab *table, struct bytes bytes, GError **error);

/* The code of all its functions. */
struct range pclntab_range(const struct pclntab *table);
/* False outside that, and at the start of a C function that Go's linker has put among them. */
bool pclntab_is_go(const struct pclntab *table, uint64_t address);
/* These are false where the table is damaged. */
bool pclntab_function(const struct pclntab *table, uint32_t number,
		      struct pclntab_function *function);
bool pclntab_function_at(const struct pclntab *table, uint64_t start,
			 struct pclntab_function *function);
/* Fills `runs`, which stays empty if the function has no such list. */
bool pclntab_read_list(const struct pclntab *table, const struct pclntab_function *function,
		       enum pclntab_list list, GArray *runs);
bool pclntab_call(const struct pclntab *table, const struct pclntab_function *function,
		  uint32_t number, struct pclntab_call *call);

/* The run that holds `position`, or NULL. */
const struct pclntab_run *pclntab_run_at(const GArray *runs, uint32_t position);
/* Where the path is in `files`, for a value of PCLNTAB_FILES. Or PCLNTAB_NONE. */
uint32_t pclntab_file(const struct pclntab *table, const struct pclntab_function *function,
		      int32_t number);
