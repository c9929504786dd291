#include "dwarf/sites/statement_scope.h"

/* How many statements to look back for an inlined copy that may own a marker. */
#define RECENT_STATEMENTS 64

enum closeness {
	FAR,
	ENDS_HERE,
	HOLDS,
	ENTERED_HERE, /* plus its view */
};

struct candidate {
	struct scope *scope;
	unsigned line; /* of its declaration */
	unsigned closeness;
};

/* Each statement asks this of many scopes, and libdw is slow to tell. */
static void read_declaration(struct function *function, struct scope *scope)
{
	if (scope->declared.is_known)
		return;
	scope->declared.is_known = true;
	scope->declared.is_lambda = g_str_has_prefix(die_name(&scope->die) ?: "", "operator()");
	scope->declared.line = die_number(&scope->die, DW_AT_decl_line);
	scope->declared.file = die_file(function->binary, &scope->die, DW_AT_decl_file);

	/* gcc does not say where the `.actor` of a coroutine is declared, but its first row does.
	 */
	const GArray *rows = function_rows(function);
	guint first = function_first_row(function, function->start);

	if (scope == function->root && function->role == ROLE_RESUMED && !scope->declared.line &&
	    first < rows->len) {
		scope->declared.line = g_array_index(rows, struct line_row, first).line;
		scope->declared.file =
			function_row_file(function, &g_array_index(rows, struct line_row, first));
	}
}

/*
 * A line belongs to the function that is declared nearest above it. Of that function's copies, the
 * one with the highest `closeness` wins.
 */
static void consider(struct function *function, const struct statement *statement,
		     struct scope *scope, unsigned closeness, struct candidate *best)
{
	if (scope->kind == SCOPE_BLOCK)
		return;
	if (scope->kind == SCOPE_INLINED && scope->has_entry_pc &&
	    scope->entry == statement->address) {
		if (scope->entry_view > statement->view)
			return;
		closeness = ENTERED_HERE + scope->entry_view;
	}
	read_declaration(function, scope);

	/* A lambda is declared in the middle of its function, which goes on after it. */
	if (scope->declared.is_lambda && scope->kind == SCOPE_INLINED && closeness < HOLDS)
		return;

	bool is_placed = scope->declared.line || !scope->declared.is_lambda;
	unsigned line = is_placed ? scope->declared.line : statement->place.line;
	bool is_better = !best->scope || line > best->line ||
			 (line == best->line && closeness > best->closeness);

	if (is_better && line <= statement->place.line &&
	    (!is_placed || place_same_file(statement->place.file, scope->declared.file)))
		*best = (struct candidate){ scope, line, closeness };
}

/* Most copies that lie a little way back are ruled out by their line. */
static bool may_win_from_afar(const struct statement *statement, const struct scope *scope,
			      const struct candidate *best)
{
	return !scope->declared.line || scope->entry == statement->address ||
	       (scope->declared.line > best->line && scope->declared.line <= statement->place.line);
}

/*
 * gcc puts the markers of several copies at one address, which the ranges of only one copy hold:
 *     line 30 (main), line 3 (get), line 4 (get), line 31 (main)      mov %eax,%edi
 * So the candidates are also the copies that begin or end there, or did so shortly before.
 */
static struct scope *owner_of_marker(struct function *function, const GArray *statements,
				     guint position, const GSList *const *borders)
{
	const struct statement *statement = statement_at(statements, position);
	struct scope *innermost = scope_at(function->scopes, statement->address);
	struct candidate best = { 0 };
	guint first = position;

	while (first && statement_at(statements, first - 1)->address == statement->address)
		first--;
	for (struct scope *at = innermost; at; at = at->parent)
		consider(function, statement, at, HOLDS, &best);
	for (const GSList *each = borders[position]; each; each = each->next)
		for (struct scope *at = each->data; at; at = at->parent)
			consider(function, statement, at, ENDS_HERE, &best);
	for (guint i = first; i > 0 && first - i < RECENT_STATEMENTS; i--)
		for (const GSList *each = borders[i - 1] == borders[i] ? NULL : borders[i - 1];
		     each; each = each->next)
			if (may_win_from_afar(statement, each->data, &best))
				consider(function, statement, each->data, FAR, &best);
	return best.scope ?: scope_instance(innermost);
}

static struct scope *owner_of_row(struct function *function, const struct statement *statement)
{
	/* The function's own first row may share its address with a copy that is inlined there. */
	if (statement->address == function->start && statement->view == 0 &&
	    function_row_at(function, statement->address)->view > 0)
		return function->root;
	return scope_instance(scope_at(function->scopes, statement->address));
}

void statement_scope_find_owners(struct function *function, GArray *statements)
{
	g_autofree const GSList **borders = g_new(const GSList *, statements->len + 1);

	for (guint i = 0; i < statements->len; i++) {
		struct statement *statement = statement_at(statements, i);

		borders[i] = scope_bordering(function->scopes, statement->address);
		statement->owner = statement->is_marker
					   ? owner_of_marker(function, statements, i, borders)
					   : owner_of_row(function, statement);
	}
}

static void widen_blocks(struct scope *scope, unsigned line)
{
	for (; line && scope->kind == SCOPE_BLOCK; scope = scope->parent) {
		scope->first_line = MIN(scope->first_line ?: line, line);
		scope->last_line = MAX(scope->last_line, line);
	}
}

/* DWARF gives a lexical block no lines, so they are taken from its code and its variables. */
static void measure_blocks(struct function *function)
{
	const GPtrArray *scopes = scope_list(function->scopes);
	const GArray *rows = function_rows(function);

	/* Only the last row at an address is that of the instruction. */
	for (guint i = 0; i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);

		if (i + 1 == rows->len || row[1].address != row->address)
			widen_blocks(scope_at(function->scopes, row->address), row->line);
	}
	for (guint i = 1; i < scopes->len; i++) {
		struct scope *scope = scopes->pdata[i];
		GArray *variables = scope->kind == SCOPE_BLOCK ? scope_variables(scope) : NULL;

		if (!variables)
			widen_blocks(scope->parent, scope->call_line);
		for (guint v = 0; variables && v < variables->len; v++)
			if (!die_flag(&g_array_index(variables, Dwarf_Die, v), DW_AT_external))
				widen_blocks(scope,
					     die_number(&g_array_index(variables, Dwarf_Die, v),
							DW_AT_decl_line));
	}
	function->root->last_line = UINT_MAX;
}

/*
 * gcc's ranges hold a lexical block's instructions, and the one at a marker may come from any
 * block. So the block is chosen by the lines that it spans.
 */
static struct scope *block_by_line(struct function *function, struct scope *owner,
				   const struct statement *statement)
{
	const GPtrArray *scopes = scope_list(function->scopes);
	struct scope *best = owner;

	if (!function->root->last_line)
		measure_blocks(function);
	for (guint i = owner->position + 1;
	     i < scopes->len && ((struct scope *)scopes->pdata[i])->depth > owner->depth; i++) {
		struct scope *block = scopes->pdata[i];

		if (block->kind != SCOPE_BLOCK || statement->place.line < block->first_line ||
		    statement->place.line > block->last_line || scope_instance(block) != owner)
			continue;
		/* Several blocks on one line, as from a macro, are told apart by address. */
		if ((block->first_line < block->last_line && block->depth > best->depth) ||
		    scope_holds(block, statement->address))
			best = block;
	}
	return best;
}

struct scope *statement_scope_block(struct function *function, const struct statement *statement)
{
	struct scope *owner = statement->owner;

	if (function_has_markers(function))
		return block_by_line(function, owner, statement);
	for (struct scope *at = scope_at(function->scopes, statement->address); at; at = at->parent)
		if (scope_instance(at) == owner)
			return at;
	return owner;
}
