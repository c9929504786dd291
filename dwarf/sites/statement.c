#include "dwarf/sites/statement.h"

#include "dwarf/base/bisect.h"
#include "dwarf/sites/inlined.h"

#include <string.h>

#define MAX_FORWARDED_MARKS 64
#define MAX_IDLE_INSNS 4

bool statement_same_file(const struct source_file *a, const struct source_file *b)
{
	return a && b && (a == b || strcmp(a->path, b->path) == 0);
}

static void add_row(struct function *function, GArray *marks, const struct line_row *row,
		    uint64_t address)
{
	struct statement mark = { .address = address,
				  .file = function_row_file(function, row),
				  .line = row->line,
				  .column = row->column,
				  .view = row->view };

	if (mark.file && mark.line)
		g_array_append_val(marks, mark);
}

/* Other compilers mark a statement where the line changes in the layout, so a jump can miss it. */
static void add_jump_targets(struct function *function, GArray *marks)
{
	struct cfg *code = function_cfg(function);

	for (guint i = 0; code && i < cfg_count(code); i++) {
		uint64_t address = cfg_insn(code, i)->address;

		if (cfg_only_falls_into(code, i) || !cfg_predecessors(code, i).count)
			continue;

		const struct line_row *row = function_row_at(function, address);

		/* After a jump or a call that ends a block, a row that only runs on describes
		 * another path. */
		if (row &&
		    (row->address == address ? !row->is_statement
					     : i && cfg_insn(code, i - 1)->flow <= FLOW_BRANCH &&
						       cfg_insn(code, i - 1)->flow != FLOW_CALL))
			add_row(function, marks, row, address);
	}
}

static void add_calls(struct function *function, GArray *marks)
{
	const GPtrArray *scopes = scope_list(function->scopes);
	g_autoptr(GHashTable) stated = g_hash_table_new(NULL, NULL);

	for (guint i = 0; function_has_markers(function) && i < marks->len; i++) {
		const struct statement *mark = statement_at(marks, i);

		g_hash_table_add(stated,
				 GUINT_TO_POINTER(g_str_hash(mark->file->path) + mark->line));
	}
	for (guint i = 1; i < scopes->len; i++) {
		struct scope *scope = scopes->pdata[i];

		if (scope->kind != SCOPE_INLINED || scope_is_rejoined_part(scope))
			continue;

		struct statement mark = { .file = die_file(function->binary, &scope->die,
							   DW_AT_call_file),
					  .line = die_number(&scope->die, DW_AT_call_line),
					  .owner = scope_instance(scope->parent),
					  .is_call = true };

		if (!mark.file || !mark.line ||
		    g_hash_table_contains(
			    stated, GUINT_TO_POINTER(g_str_hash(mark.file->path) + mark.line)))
			continue;

		g_autoptr(GArray) entries = inlined_entries(function, scope);

		for (guint e = 0; e < entries->len; e++) {
			mark.address = g_array_index(entries, struct inlined_entry, e).address;
			mark.view = g_array_index(entries, struct inlined_entry, e).view;
			g_array_append_val(marks, mark);
		}
	}
}

static int compare_marks(const void *first, const void *second)
{
	const struct statement *a = first, *b = second;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->view != b->view ? (int)a->view - (int)b->view : b->is_call - a->is_call;
}

bool statement_same_place(const struct statement *a, const struct statement *b)
{
	return a->line == b->line && a->column == b->column &&
	       statement_same_file(a->file, b->file);
}

/* Where the code at `address` jumps to, if it does nothing on the way that a statement would. */
static uint64_t idle_jump_target(const struct cfg *code, const GArray *marks, uint64_t address)
{
	int first = cfg_find(code, address);

	for (int i = first; i >= 0 && i < first + MAX_IDLE_INSNS && i < (int)cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (i > first && (!cfg_only_falls_into(code, i) ||
				  statement_first(marks, insn->address) !=
					  statement_first(marks, insn->address + 1)))
			break;
		if (insn->flow == FLOW_JUMP)
			return insn->target;
		if (insn->flow != FLOW_NEXT || insn->writes_memory)
			break;
	}
	return 0;
}

static bool is_same_run(const GArray *marks, guint first, guint second, guint count)
{
	for (guint i = 0; i < count; i++)
		if (!statement_same_place(statement_at(marks, first + i),
					  statement_at(marks, second + i)))
			return false;
	return true;
}

/* Whether any of these marks, at one address, has an instruction there and not only a jump. */
static bool has_own_code(struct function *function, const GArray *marks, guint first, guint end)
{
	const struct cfg *code = function_cfg(function);

	for (int i = cfg_find(code, statement_at(marks, first)->address);
	     cfg_insn(code, i)->flow != FLOW_JUMP; i++) {
		const struct line_row *row = function_row_at(function, cfg_insn(code, i)->address);

		for (guint m = first; row && m < end; m++)
			if (statement_at(marks, m)->line == row->line &&
			    statement_same_file(statement_at(marks, m)->file,
						function_row_file(function, row)))
				return true;
	}
	return false;
}

/* How many of the marks before `end`, at one address, stand again where its code jumps to. */
static guint count_forwarded(struct function *function, const GArray *marks, guint first, guint end)
{
	uint64_t address = statement_at(marks, first)->address;
	uint64_t target = idle_jump_target(function_cfg(function), marks, address);
	guint there = statement_first(marks, target);
	guint available =
		!target || target == address ? 0 : statement_first(marks, target + 1) - there;

	for (guint count = MIN(MIN(end - first, available), MAX_FORWARDED_MARKS); count > 0;
	     count--) {
		if (is_same_run(marks, end - count, there, count))
			return count;
		/*
		 * Behind the mark of another call, one alone is chance. And a call that has done
		 * its work here is followed by the other, not merged with it.
		 */
		if (count > 1 &&
		    is_same_run(marks, end - count, there + available - count, count) &&
		    !has_own_code(function, marks, end - count, end))
			return count;
	}
	return 0;
}

/* When gcc merges the tails of two blocks, both keep their marks, and one path passes them twice.
 */
static GArray *without_forwarded(struct function *function, GArray *all)
{
	g_autoptr(GArray) marks = all;
	GArray *kept = g_array_sized_new(false, false, sizeof(struct statement), marks->len);

	for (guint first = 0, end; first < marks->len; first = end) {
		end = MAX(statement_first(marks, statement_at(marks, first)->address + 1),
			  first + 1);
		g_array_append_vals(kept, statement_at(marks, first),
				    end - first - count_forwarded(function, marks, first, end));
	}
	return kept;
}

GArray *statement_list(struct function *function)
{
	if (function->marks)
		return function->marks;

	const GArray *rows = function_rows(function);
	GArray *marks = g_array_new(false, false, sizeof(struct statement));

	for (guint i = 0; i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);

		if (row->is_statement)
			add_row(function, marks, row, row->address);
	}
	if (function->root) {
		add_calls(function, marks);
		if (!function_has_markers(function) && !function_language(function)->has_own_linker)
			add_jump_targets(function, marks);
	}
	g_array_sort(marks, compare_marks);
	if (function_has_markers(function) && function_cfg(function))
		marks = without_forwarded(function, marks);
	return function->marks = marks;
}

const struct statement *statement_forwarded(struct function *function, const struct line_row *row)
{
	const GArray *marks = statement_list(function);
	const struct cfg *code = function_cfg(function);
	const struct statement wanted = { .file = function_row_file(function, row),
					  .line = row->line,
					  .column = row->column };

	for (guint i = statement_first(marks, row->address);
	     i < statement_first(marks, row->address + 1); i++)
		if (statement_at(marks, i)->view == row->view && !statement_at(marks, i)->is_call)
			return NULL;

	uint64_t target =
		code && row->is_statement ? idle_jump_target(code, marks, row->address) : 0;

	for (guint i = statement_first(marks, target); i < statement_first(marks, target + 1); i++)
		if (statement_same_place(statement_at(marks, i), &wanted))
			return statement_at(marks, i);
	return NULL;
}

guint statement_first(const GArray *marks, uint64_t address)
{
	return bisect_array(marks, struct statement, address);
}

struct candidate {
	struct scope *scope;
	unsigned line; /* of its declaration */
	unsigned closeness;
};

enum closeness {
	FAR,
	ENDS_HERE,
	HOLDS,
	ENTERED_HERE, /* plus its view */
};

/* Each mark asks this of many scopes, and libdw is slow to tell. */
static void read_declaration(struct function *function, struct scope *scope)
{
	if (scope->declared.is_known)
		return;
	scope->declared.is_known = true;
	scope->declared.is_lambda = g_str_has_prefix(die_name(&scope->die) ?: "", "operator()");
	scope->declared.line = die_number(&scope->die, DW_AT_decl_line);
	scope->declared.file = die_file(function->binary, &scope->die, DW_AT_decl_file);
}

/* A line belongs to the function that is declared closest above it. */
static void consider(struct function *function, const struct statement *mark, struct scope *scope,
		     unsigned closeness, struct candidate *best)
{
	if (scope->kind == SCOPE_BLOCK)
		return;
	if (scope->kind == SCOPE_INLINED && scope->has_entry_pc && scope->entry == mark->address) {
		if (scope->entry_view > mark->view)
			return;
		closeness = ENTERED_HERE + scope->entry_view;
	}
	read_declaration(function, scope);

	unsigned line = scope->declared.line;

	/* A lambda is declared in the middle of its function, which goes on after it. */
	if (scope->declared.is_lambda && scope->kind == SCOPE_INLINED && closeness < HOLDS)
		return;
	if (!line && scope->declared.is_lambda)
		line = mark->line;
	else if (line > mark->line || !statement_same_file(mark->file, scope->declared.file))
		return;
	if (!best->scope || line > best->line ||
	    (line == best->line && closeness > best->closeness))
		*best = (struct candidate){ scope, line, closeness };
}

static struct candidate nearby_owner(struct function *function, const struct statement *mark)
{
	struct candidate best = { 0 };

	for (struct scope *at = scope_at(function->scopes, mark->address); at; at = at->parent)
		consider(function, mark, at, HOLDS, &best);
	for (const GSList *each = scope_bordering(function->scopes, mark->address); each;
	     each = each->next)
		for (struct scope *at = each->data; at; at = at->parent)
			consider(function, mark, at, ENDS_HERE, &best);
	return best;
}

/* A statement without code can lie away from its copy: the last one entered is then the likeliest.
 */
static void consider_recent_entries(struct function *function, const struct statement *mark,
				    struct candidate *best)
{
	const unsigned window = 64;
	const GArray *marks = function->marks;
	guint end = statement_first(marks, mark->address);

	for (guint i = end; i > 0 && end - i < window; i--) {
		uint64_t address = statement_at(marks, i - 1)->address;

		for (const GSList *each = scope_bordering(function->scopes, address); each;
		     each = each->next)
			consider(function, mark, each->data, FAR, best);
	}
}

struct scope *statement_owner(struct function *function, struct statement *mark)
{
	if (mark->owner)
		return mark->owner;

	struct scope *innermost = scope_instance(scope_at(function->scopes, mark->address));

	if (!function_has_markers(function)) {
		/* The function's own first row may share its address with a copy that is inlined
		 * there. */
		mark->owner = mark->address == function->start && mark->view == 0 &&
					      function_row_at(function, mark->address)->view > 0
				      ? function->root
				      : innermost;
		return mark->owner;
	}

	/* gcc puts statements of several copies at one address, whose ranges have only the last. */
	struct candidate best = nearby_owner(function, mark);

	if (best.scope != function->root || scope_list(function->scopes)->len > 1)
		consider_recent_entries(function, mark, &best);
	return mark->owner = best.scope ?: innermost;
}

static void widen_blocks(struct scope *scope, unsigned line)
{
	for (; line && scope->kind == SCOPE_BLOCK; scope = scope->parent) {
		scope->first_line = MIN(scope->first_line ?: line, line);
		scope->last_line = MAX(scope->last_line, line);
	}
}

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
			widen_blocks(scope->parent, die_number(&scope->die, DW_AT_call_line));
		for (guint v = 0; variables && v < variables->len; v++)
			if (!die_flag(&g_array_index(variables, Dwarf_Die, v), DW_AT_external))
				widen_blocks(scope,
					     die_number(&g_array_index(variables, Dwarf_Die, v),
							DW_AT_decl_line));
	}
	function->root->last_line = UINT_MAX;
}

/* gcc's ranges hold a block's instructions, and the first at a mark may come from anywhere. */
static struct scope *block_by_line(struct function *function, struct scope *owner,
				   const struct statement *mark)
{
	const GPtrArray *scopes = scope_list(function->scopes);
	struct scope *best = owner;

	if (!function->root->last_line)
		measure_blocks(function);
	for (guint i = owner->position + 1;
	     i < scopes->len && ((struct scope *)scopes->pdata[i])->depth > owner->depth; i++) {
		struct scope *block = scopes->pdata[i];

		if (block->kind != SCOPE_BLOCK || mark->line < block->first_line ||
		    mark->line > block->last_line || scope_instance(block) != owner)
			continue;
		/* Several blocks on one line, as from a macro, are told apart by address. */
		if ((block->first_line < block->last_line && block->depth > best->depth) ||
		    scope_holds(block, mark->address))
			best = block;
	}
	return best;
}

struct scope *statement_block(struct function *function, struct statement *mark)
{
	struct scope *owner = statement_owner(function, mark);

	if (function_has_markers(function))
		return block_by_line(function, owner, mark);
	for (struct scope *at = scope_at(function->scopes, mark->address); at; at = at->parent)
		if (scope_instance(at) == owner)
			return at;
	return owner;
}
