/* The tree of a function's blocks and inlined copies. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/code/decode.h"

enum scope_kind {
	SCOPE_FUNCTION,
	SCOPE_INLINED,
	SCOPE_BLOCK,
};

struct scope {
	enum scope_kind kind;
	Dwarf_Die die;
	const void *origin; /* the same for all copies of one function */
	struct scope *parent;
	unsigned depth;
	unsigned inline_depth; /* the same, counting only inlined copies */
	guint position; /* in scope_list() */
	GArray *ranges; /* of struct range: sorted, and none empty */
	uint64_t entry; /* DW_AT_entry_pc, else where its first range starts; 0 without code */
	unsigned entry_view;
	bool has_entry_pc;
	bool has_call_site; /* a DW_TAG_call_site in it, at any depth */
	unsigned call_line; /* of an inlined copy; may be 0 */
	bool is_rejoined_part; /* a `.part` that gcc split off, and then inlined into the head again
				*/
	unsigned first_line, last_line; /* of a block's code; see statement_scope_block() */
	struct {
		bool is_known, is_lambda;
		unsigned line;
		const struct source_file *file;
	} declared; /* see statement_scope_find_owners() */
	GArray *variables; /* private */
	GHashTable *pack_names; /* private */
};

struct scopes;

struct scopes *scope_read_all(Dwarf_Die *subprogram);
void scope_free_all(struct scopes *scopes);

/* In the order of their DIEs, so the first is the function itself. */
const GPtrArray *scope_list(const struct scopes *scopes);
struct scope *scope_of_die(const struct scopes *scopes, const Dwarf_Die *die);
/* The innermost that holds `address`; at least the function itself. */
struct scope *scope_at(const struct scopes *scopes, uint64_t address);
/* The inlined copies that end at `address`, or are entered there. */
const GSList *scope_bordering(const struct scopes *scopes, uint64_t address);

bool scope_holds(const struct scope *scope, uint64_t address);
/* The function or inlined copy that `scope` is, or is a block of. */
struct scope *scope_instance(struct scope *scope);
bool scope_is_within(const struct scope *scope, const struct scope *outer);
/* Of Dwarf_Die: its parameters and variables, with those that `using` brings in. */
GArray *scope_variables(struct scope *scope);
/* That of one of those, or NULL. */
const char *scope_variable_name(struct scope *scope, Dwarf_Die *variable);
