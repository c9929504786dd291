#include "dwarf/sites/line_sites.h"

#include "dwarf/base/progress.h"
#include "dwarf/lookup/instances.h"
#include "dwarf/sites/exactness.h"
#include "dwarf/sites/exactness_calls.h"
#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/gcc_split.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/scattered.h"
#include "dwarf/sites/statement.h"
#include "dwarf/sites/statement_scope.h"

static void choose_in_region(const struct region *region, const GPtrArray *statements, GArray *all)
{
	g_autoptr(GArray) arrivals = arrivals_among(region, statements);

	/* Each of gcc's markers is one execution of the line, so none is a stray piece. */
	if (!((const struct statement *)statements->pdata[0])->is_marker)
		scattered_drop_pieces(arrivals);
	arrivals_drop_leading(arrivals);

	const char *why = arrivals->len ? exactness_of_region(arrivals) : NULL;

	for (guint i = 0; i < arrivals->len; i++) {
		struct arrival *arrival = arrival_at(arrivals, i);
		const struct insn *way = gcc_label_way_in(region->graph, arrival->statement);

		/* A probe on a conditional jump would also fire when that is taken. */
		arrival->way = way && !insn_forks(way) ? way : NULL;
		arrival->why_approximate = why;
	}
	g_array_append_vals(all, arrivals->data, arrivals->len);
}

static int compare_arrivals(const void *first, const void *second)
{
	const struct arrival *a = first, *b = second;

	return (int)a->statement->block - (int)b->statement->block;
}

void line_sites_choose(struct flowgraph *graph, struct place place, GHashTable *scopes,
		       GArray *arrivals)
{
	g_autoptr(GHashTable) by_owner =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct arrival));
	GHashTableIter each;
	void *owner, *owned;

	for (guint i = 0; i < graph->blocks->len; i++) {
		struct statement *statement = flowgraph_statement(graph, i);

		if (!statement || !place_same_line(&statement->place, &place) ||
		    (scopes && !g_hash_table_contains(scopes, statement->owner)))
			continue;
		/* gcc opens a `.part` with the row of the function's opening brace again. */
		if (graph->is_part && statement->address == graph->start && statement->view == 0)
			continue;
		if (!g_hash_table_contains(by_owner, statement->owner))
			g_hash_table_insert(by_owner, statement->owner, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(by_owner, statement->owner), statement);
	}
	for (g_hash_table_iter_init(&each, by_owner);
	     g_hash_table_iter_next(&each, &owner, &owned);)
		choose_in_region(&(struct region){ graph, owner, place }, owned, chosen);
	g_array_sort(chosen, compare_arrivals);
	g_array_append_vals(arrivals, chosen->data, chosen->len);
}

/* Go's stack check has the line of the function's name: see go_stack_check.h. */
static bool add_site(const struct arrival *arrival, GPtrArray *sites, GError **error)
{
	struct function *function = arrival->region.graph->function;
	const struct statement *statement = arrival->statement;
	struct range regrowth;
	uint64_t body = go_stack_check_skip(function, &regrowth);
	uint64_t pc = statement->address >= function->start && statement->address < body
			      ? body
			      : statement->address;
	const struct site *last = sites->len ? sites->pdata[sites->len - 1] : NULL;

	if ((pc >= regrowth.start && pc < regrowth.end) ||
	    (last && last->pc == pc && last->scope &&
	     scope_instance(last->scope) == statement->owner))
		return true;

	struct site *site =
		site_new(function, statement_scope_block(function, statement), SITE_LINE, pc);

	site->view = statement->view;
	site->line = statement->place.line;
	site->name = function_instance_name(function, statement->owner);
	site->why_approximate =
		exactness_calls_of_line(function, statement->owner) ?: arrival->why_approximate;
	g_ptr_array_add(sites, site);
	if (arrival->way)
		placement_step_back(site, arrival->way);
	return placement_settle(site, error);
}

struct line_search {
	struct place place;
	GHashTable *scopes; /* the instances that are meant; NULL for all */
	GHashTable *searched; /* functions */
	GHashTable *having; /* the DIEs of the instances that have the line */
	GArray *arrivals;
};

static void search_function(struct line_search *search, struct function *function)
{
	if (!g_hash_table_add(search->searched, function))
		return;

	struct flowgraph *graph = statement_graph(function);
	guint before = search->arrivals->len;

	line_sites_choose(graph, search->place, search->scopes, search->arrivals);
	for (guint i = before; i < search->arrivals->len; i++)
		g_hash_table_add(search->having,
				 arrival_at(search->arrivals, i)->region.instance->die.addr);
}

/*
 * Looks for the line in the other instances of the source function that `region` is in, since a
 * copy may have no row for it. False if one has no trace of it: the compiler may have found the
 * line to be dead there, but it may as well have run it at compile time, or merged it with another
 * copy's.
 */
static bool search_other_instances(struct line_search *search, struct region region)
{
	struct binary *binary = region.graph->function->binary;
	g_autoptr(GArray) all = instances_declared_like(region.graph->function, region.instance);
	bool is_in_part = function_instance_continues(region.graph->function, region.instance);
	bool is_in_all = true;

	for (guint i = 0; i < all->len; i++) {
		struct index_function entry = g_array_index(all, struct index_function, i);
		Dwarf_Die die, outer;

		if (!debuginfo_die(binary->debuginfo, entry.die, &die) ||
		    g_hash_table_contains(search->having, die.addr) ||
		    !debuginfo_die(binary->debuginfo, entry.outer, &outer))
			continue;

		struct function *function = function_of_die(binary, &outer);
		struct scope *scope = scope_of_die(function->scopes, &die);

		if (!scope || (search->scopes && !g_hash_table_contains(search->scopes, scope)) ||
		    function_at(binary, function->entry) != function)
			continue;
		search_function(search, function);
		/* Of a split function, the head has some lines and the part has the others. */
		is_in_all &= g_hash_table_contains(search->having, die.addr) ||
			     function_instance_continues(function, scope) != is_in_part;
	}
	return is_in_all;
}

bool line_sites_add(struct place place, const GPtrArray *functions, GHashTable *scopes,
		    GPtrArray *sites, GError **error)
{
	g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) having = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) declared = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) arrivals = g_array_new(false, false, sizeof(struct arrival));
	struct line_search search = { place, scopes, searched, having, arrivals };
	guint before = sites->len;
	bool is_in_all = true;

	for (guint i = 0; i < functions->len; i++) {
		progress_update("following jumps", (double)i / functions->len);
		search_function(&search, functions->pdata[i]);
	}
	/* A line is in one source function, unless a lambda is declared on it. */
	for (guint i = 0; i < arrivals->len; i++) {
		struct region region = arrival_at(arrivals, i)->region;

		if (g_hash_table_add(declared, GUINT_TO_POINTER(die_number(&region.instance->die,
									   DW_AT_decl_line))))
			is_in_all &= search_other_instances(&search, region);
	}
	progress_end();
	gcc_split_drop_repeats(arrivals);
	for (guint i = 0; i < arrivals->len; i++)
		if (!add_site(arrival_at(arrivals, i), sites, error))
			return false;
	if (!is_in_all)
		site_doubt(sites, before, "some copies of the function have no code for the line");
	return true;
}
