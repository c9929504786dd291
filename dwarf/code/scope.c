#include "dwarf/code/scope.h"

#include "dwarf/base/bisect.h"
#include "dwarf/code/pack.h"

#define MAX_DEPTH 1024
#define MAX_RANGES (1U << 20)

struct stretch {
	struct range range;
	struct scope *scope;
	int enclosing; /* the latest earlier stretch that was still open at its start, or -1 */
};

struct scopes {
	GPtrArray *all;
	GHashTable *by_die;
	GArray *stretches;
	GHashTable *borders; /* address -> GSList of scopes */
};

static void free_scope(void *data)
{
	g_array_unref(((struct scope *)data)->ranges);
	g_clear_pointer(&((struct scope *)data)->variables, g_array_unref);
	g_clear_pointer(&((struct scope *)data)->pack_names, g_hash_table_unref);
	g_free(data);
}

static void add_border(struct scopes *scopes, struct scope *scope, uint64_t address)
{
	if (scope->kind != SCOPE_INLINED)
		return;

	GSList *list = g_hash_table_lookup(scopes->borders, &address);

	if (list)
		list->next = g_slist_prepend(list->next, scope);
	else
		g_hash_table_insert(scopes->borders, g_memdup2(&address, sizeof(address)),
				    g_slist_prepend(NULL, scope));
}

static void read_entry(struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	Dwarf_Word offset;

	if (!dwarf_attr(&scope->die, DW_AT_entry_pc, &attribute))
		return;
	if (dwarf_formaddr(&attribute, &address) == 0)
		scope->entry = address;
	else if (dwarf_formudata(&attribute, &offset) == 0)
		scope->entry += offset;
	scope->has_entry_pc = true;
	scope->entry_view = die_number(&scope->die, DW_AT_GNU_entry_view);
}

static void read_ranges(struct scopes *scopes, struct scope *scope)
{
	Dwarf_Addr base;
	struct range range;

	for (ptrdiff_t next = 0;
	     scopes->stretches->len < MAX_RANGES &&
	     (next = dwarf_ranges(&scope->die, next, &base, &range.start, &range.end)) > 0;) {
		struct stretch stretch = { range, scope, -1 };

		scope->entry = scope->entry ?: range.start;
		add_border(scopes, scope, range.end);
		if (range.start < range.end) {
			g_array_append_val(scope->ranges, range);
			g_array_append_val(scopes->stretches, stretch);
		}
	}
	g_array_sort(scope->ranges, bisect_compare);
	read_entry(scope);
	add_border(scopes, scope, scope->entry);
}

static void read_call(struct scope *copy)
{
	Dwarf_Die *die = &copy->die;

	copy->call_line = die_number(die, DW_AT_call_line);
	/* No source calls a `.part`, so gcc puts that call at the function's name, or nowhere. */
	copy->is_rejoined_part =
		scope_instance(copy->parent)->origin == copy->origin && die_is_from_gcc(die) &&
		(!copy->call_line ||
		 (copy->call_line == die_number(die, DW_AT_decl_line) &&
		  die_number(die, DW_AT_call_column) == die_number(die, DW_AT_decl_column)));
}

static void read_scope(struct scopes *scopes, Dwarf_Die *die, enum scope_kind kind,
		       struct scope *parent)
{
	struct scope *scope = g_new(struct scope, 1);

	*scope = (struct scope){ .kind = kind,
				 .die = *die,
				 .origin = kind == SCOPE_BLOCK ? NULL : die_origin(die).addr,
				 .parent = parent,
				 .position = scopes->all->len,
				 .depth = parent ? parent->depth + 1 : 0,
				 .inline_depth = (parent ? parent->inline_depth : 0) +
						 (kind == SCOPE_INLINED),
				 .ranges = g_array_new(false, false, sizeof(struct range)) };
	g_ptr_array_add(scopes->all, scope);
	g_hash_table_insert(scopes->by_die, die->addr, scope);
	read_ranges(scopes, scope);
	if (kind == SCOPE_INLINED)
		read_call(scope);
	if (scope->depth == MAX_DEPTH)
		return;
	die_for_each_child(child, die) {
		int tag = dwarf_tag(&child);

		if (g_hash_table_contains(scopes->by_die, child.addr))
			return;
		if (tag == DW_TAG_inlined_subroutine)
			read_scope(scopes, &child, SCOPE_INLINED, scope);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			 tag == DW_TAG_catch_block)
			read_scope(scopes, &child, SCOPE_BLOCK, scope);
		else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			scope->has_call_site = true;
	}
	if (parent)
		parent->has_call_site |= scope->has_call_site;
}

static struct stretch *stretch_at(const struct scopes *scopes, int position)
{
	return &g_array_index(scopes->stretches, struct stretch, position);
}

struct scopes *scope_read_all(Dwarf_Die *subprogram)
{
	struct scopes *scopes = g_new(struct scopes, 1);

	*scopes = (struct scopes){
		.all = g_ptr_array_new_with_free_func(free_scope),
		.by_die = g_hash_table_new(NULL, NULL),
		.stretches = g_array_new(false, false, sizeof(struct stretch)),
		.borders = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
						 (GDestroyNotify)g_slist_free),
	};
	read_scope(scopes, subprogram, SCOPE_FUNCTION, NULL);
	g_array_sort(scopes->stretches, bisect_compare);
	for (int i = 1; i < (int)scopes->stretches->len; i++) {
		int open = i - 1;

		while (open >= 0 &&
		       stretch_at(scopes, open)->range.end <= stretch_at(scopes, i)->range.start)
			open = stretch_at(scopes, open)->enclosing;
		stretch_at(scopes, i)->enclosing = open;
	}
	return scopes;
}

void scope_free_all(struct scopes *scopes)
{
	if (!scopes)
		return;
	g_hash_table_unref(scopes->borders);
	g_array_unref(scopes->stretches);
	g_hash_table_unref(scopes->by_die);
	g_ptr_array_unref(scopes->all);
	g_free(scopes);
}

const GPtrArray *scope_list(const struct scopes *scopes)
{
	return scopes->all;
}

struct scope *scope_of_die(const struct scopes *scopes, const Dwarf_Die *die)
{
	return g_hash_table_lookup(scopes->by_die, die->addr);
}

/*
 * Go makes every inlined copy a child of its caller, beside the blocks. The instructions of a
 * closure are in the ranges of both, and a block may well be deeper.
 */
static bool is_further_in(const struct scope *scope, const struct scope *other)
{
	return scope->inline_depth == other->inline_depth
		       ? scope->depth > other->depth
		       : scope->inline_depth > other->inline_depth;
}

struct scope *scope_at(const struct scopes *scopes, uint64_t address)
{
	struct scope *innermost = scopes->all->pdata[0];

	for (int i = (int)bisect_array(scopes->stretches, struct stretch, address + 1) - 1; i >= 0;
	     i = stretch_at(scopes, i)->enclosing) {
		const struct stretch *stretch = stretch_at(scopes, i);

		if (address < stretch->range.end && is_further_in(stretch->scope, innermost))
			innermost = stretch->scope;
	}
	return innermost;
}

const GSList *scope_bordering(const struct scopes *scopes, uint64_t address)
{
	return g_hash_table_lookup(scopes->borders, &address);
}

bool scope_holds(const struct scope *scope, uint64_t address)
{
	int last = (int)bisect_array(scope->ranges, struct range, address + 1) - 1;

	return last >= 0 && address < g_array_index(scope->ranges, struct range, last).end;
}

struct scope *scope_instance(struct scope *scope)
{
	while (scope->kind == SCOPE_BLOCK)
		scope = scope->parent;
	return scope;
}

bool scope_is_within(const struct scope *scope, const struct scope *outer)
{
	while (scope->depth > outer->depth)
		scope = scope->parent;
	return scope == outer;
}

static void add_variables(GArray *variables, Dwarf_Die *parent, bool into_packs)
{
	die_for_each_child(child, parent) {
		Dwarf_Die die = child;

		if (dwarf_tag(&child) == DW_TAG_imported_declaration)
			die_follow(&child, DW_AT_import, &die);
		if (dwarf_tag(&die) == DW_TAG_formal_parameter ||
		    dwarf_tag(&die) == DW_TAG_variable)
			g_array_append_val(variables, die);
		else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack && into_packs)
			add_variables(variables, &die, false);
	}
}

GArray *scope_variables(struct scope *scope)
{
	if (scope->variables)
		return scope->variables;

	Dwarf_Die origin = die_origin(&scope->die);

	scope->variables = g_array_new(false, false, sizeof(Dwarf_Die));
	add_variables(scope->variables, &scope->die, true);
	/* A copy leaves out its statics, and what has no location in it. */
	if (origin.addr != scope->die.addr)
		add_variables(scope->variables, &origin, true);
	return scope->variables;
}

const char *scope_variable_name(struct scope *scope, Dwarf_Die *variable)
{
	if (dwarf_tag(variable) != DW_TAG_formal_parameter)
		return die_name(variable);
	if (!scope->pack_names)
		scope->pack_names = pack_names(&scope->die);
	return g_hash_table_lookup(scope->pack_names, die_origin(variable).addr)
		       ?: die_name(variable);
}
