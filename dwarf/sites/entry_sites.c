#include "dwarf/sites/entry_sites.h"

#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/inlined.h"
#include "dwarf/sites/line_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/statement.h"

bool entry_sites_is_loop_head(struct function *function)
{
	const struct machine *machine = function->binary->machine;
	struct bytes bytes = binary_bytes_at(function->binary, function->entry);

	/* Kernel functions open with `endbr64` or the call for ftrace, and decoding them takes
	 * time. */
	if (function->binary->kind != BINARY_USER && machine->opens_with_ftrace &&
	    machine->opens_with_ftrace(bytes))
		return false;

	struct cfg *code = function_cfg(function);
	int position = code ? cfg_find(code, function->entry) : -1;
	struct edges before = position < 0 ? (struct edges){ 0 } : cfg_predecessors(code, position);

	for (guint i = 0; i < before.count; i++)
		if (cfg_insn(code, before.to[i])->target == function->entry &&
		    cfg_insn(code, before.to[i])->flow != FLOW_CALL)
			return true;
	return false;
}

static struct site *add_site(const struct function_instance *copy, enum site_role role, uint64_t pc,
			     GPtrArray *sites)
{
	struct site *site = site_new(copy->function, copy->scope, role, pc);

	site->name = g_strdup(copy->name);
	g_ptr_array_add(sites, site);
	return site;
}

static bool add_out_of_line(const struct function_instance *copy, GPtrArray *sites, GError **error)
{
	struct range regrowth;
	uint64_t pc = go_stack_check_skip(copy->function, &regrowth);
	struct cfg *code = regrowth.end ? function_cfg(copy->function) : NULL;

	if (code ? !cfg_only_falls_into(code, cfg_find(code, pc))
		 : entry_sites_is_loop_head(copy->function))
		return fail(
			error,
			"'%s' starts with the head of a loop, so a probe there would fire on "
			"every turn, not once a call\n'%s+0' forces it; '%s%%return' fires once a call",
			copy->name, copy->name, copy->name);
	return placement_settle(add_site(copy, SITE_ENTRY, pc, sites), error);
}

struct loop {
	struct function *function;
	const struct scope *copy;
	struct cfg *code;
	guint head;
	GHashTable *body;
};

static bool is_of_the_copy(const struct loop *loop, const struct insn *insn)
{
	struct function *function = loop->function;

	if (!scope_holds(loop->copy, insn->address) && !insn->is_padding) {
		const struct line_row *row = function_row_at(function, insn->address);

		if (!row || row->line)
			return false;
	}
	if (!function_has_markers(function))
		return true;

	/* A loop of the caller's may have no code of its own, but its statements are still marked.
	 */
	GArray *marks = statement_list(function);

	for (guint i = statement_first(marks, insn->address);
	     i < marks->len && statement_at(marks, i)->address == insn->address; i++)
		if (!scope_is_within(statement_owner(function, statement_at(marks, i)), loop->copy))
			return false;
	return true;
}

static enum visit stay_in_copy(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct loop *loop = data;

	if (position == loop->head || !is_of_the_copy(loop, cfg_insn(loop->code, position)))
		return VISIT_TURN_BACK;
	g_hash_table_add(loop->body, GUINT_TO_POINTER(position));
	return VISIT_GO_ON;
}

/* The instructions by which calls come to the entry, if anything else comes there too. Else NULL.
 */
static GPtrArray *ways_in(const struct function_instance *copy, struct inlined_entry entry)
{
	struct cfg *code = function_cfg(copy->function);
	int head = code ? cfg_find(code, entry.address) : -1;

	if (head < 0 || cfg_only_falls_into(code, head))
		return NULL;

	g_autoptr(GHashTable) body = g_hash_table_new(NULL, NULL);
	struct loop loop = { copy->function, copy->scope, code, head, body };
	struct edges before = cfg_predecessors(code, head);
	g_autoptr(GPtrArray) ways = g_ptr_array_new();
	const struct insn *only = gcc_label_only_way_in(copy->function, entry.address, entry.view);

	if (only) {
		g_ptr_array_add(ways, (void *)only);
		return g_steal_pointer(&ways);
	}
	cfg_walk(code, head, FORWARD, stay_in_copy, &loop);
	for (guint i = 0; i < before.count; i++)
		if (!g_hash_table_contains(body, GUINT_TO_POINTER(before.to[i])))
			g_ptr_array_add(ways, (void *)cfg_insn(code, before.to[i]));
	return ways->len < before.count ? g_steal_pointer(&ways) : NULL;
}

static bool add_inlined_entry(const struct function_instance *copy, struct inlined_entry entry,
			      GPtrArray *sites, GError **error)
{
	g_autoptr(GPtrArray) ways = ways_in(copy, entry);

	for (guint i = 0; i < (ways ? MAX(ways->len, 1) : 1); i++) {
		struct site *site = add_site(copy, SITE_INLINED, entry.address, sites);
		const struct insn *way = ways && ways->len && entry.address != copy->function->entry
						 ? ways->pdata[i]
						 : NULL;

		site->view = entry.view;
		if (ways && (!way || insn_forks(way))) {
			g_autofree char *label = site_label(site);

			return fail(
				error,
				"the copy of '%s' at %s starts at the head of a loop or at another jump's "
				"target, so a probe there would fire more than once a call\n"
				"probe one of its lines instead",
				copy->name, label);
		}
		if (way)
			placement_step_back(site, way);
		if (!placement_settle(site, error))
			return false;
	}
	return true;
}

static bool is_at_declaration(const struct line_row *row, Dwarf_Die *die)
{
	return row->is_statement && row->line == die_number(die, DW_AT_decl_line) &&
	       row->column == die_number(die, DW_AT_decl_column);
}

/* In a function that a macro defines, every statement is at the function's name. */
static bool is_from_macro(struct function *function, struct scope *copy)
{
	const GArray *rows = function_rows(function);

	for (guint i = function_first_row(function, copy->entry); i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);

		if (row->is_statement &&
		    (row->address > copy->entry || row->view > copy->entry_view))
			return is_at_declaration(row, &copy->die);
	}
	return true;
}

static bool is_known(const GArray *entries, uint64_t address)
{
	for (guint i = 0; i < entries->len; i++)
		if (g_array_index(entries, struct inlined_entry, i).address == address)
			return true;
	return false;
}

/* The second half of a split function has such a row too, but is reached from the first. */
static bool marks_entry(struct function *function, struct scope *copy, const struct line_row *row)
{
	GArray *marks = statement_list(function);

	for (guint i = statement_first(marks, row->address);
	     i < marks->len && statement_at(marks, i)->address == row->address; i++) {
		struct statement *mark = statement_at(marks, i);

		if (mark->view == row->view && !mark->is_call)
			return statement_same_file(
				       mark->file,
				       die_file(function->binary, &copy->die, DW_AT_decl_file)) &&
			       statement_owner(function, mark) == copy &&
			       line_sites_enters_owner(function, i);
	}
	return false;
}

static void add_marked_in(struct function *function, struct scope *copy, struct range range,
			  GArray *entries)
{
	const GArray *rows = function_rows(function);

	for (guint i = function_first_row(function, range.start);
	     i < rows->len && g_array_index(rows, struct line_row, i).address <= range.end; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);
		struct inlined_entry entry = { row->address, row->view };

		if (is_at_declaration(row, &copy->die) && !is_known(entries, row->address) &&
		    marks_entry(function, copy, row))
			g_array_append_val(entries, entry);
	}
}

/* The entry that the DIE gives can have lost its mark to a later duplicate, even another copy's. */
static void follow_forwarded(struct function *function, const struct scope *copy, GArray *entries)
{
	const GArray *rows = function_rows(function);
	guint at = function_first_row(function, copy->entry) + copy->entry_view;
	const struct line_row *row =
		at < rows->len ? &g_array_index(rows, struct line_row, at) : NULL;
	const struct statement *mark =
		row && row->address == copy->entry ? statement_forwarded(function, row) : NULL;

	if (mark && entries->len)
		g_array_index(entries, struct inlined_entry, 0) =
			(struct inlined_entry){ mark->address, mark->view };
}

/*
 * When gcc peels or unrolls a loop, or threads a jump, it duplicates the code of a copy but not its
 * DIE. Each duplicate still has the row at the function's name that marks an entry.
 */
static void add_duplicated_entries(struct function *function, struct scope *copy, GArray *entries)
{
	if (!copy->has_entry_pc || !function_has_markers(function) || is_from_macro(function, copy))
		return;
	follow_forwarded(function, copy, entries);
	for (guint r = 0; r < copy->ranges->len; r++)
		add_marked_in(function, copy, g_array_index(copy->ranges, struct range, r),
			      entries);
}

bool entry_sites_add(const struct function_instance *copy, GPtrArray *sites, GError **error)
{
	if (!function_instance_is_inlined(copy))
		return add_out_of_line(copy, sites, error);

	g_autoptr(GArray) entries = inlined_entries(copy->function, copy->scope);

	add_duplicated_entries(copy->function, copy->scope, entries);
	for (guint i = 0; i < entries->len; i++)
		if (!add_inlined_entry(copy, g_array_index(entries, struct inlined_entry, i), sites,
				       error))
			return false;
	return true;
}
