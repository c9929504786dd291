#include "dwarf/sites/line_sites.h"

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/exactness.h"
#include "dwarf/sites/exactness_calls.h"
#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/scattered.h"
#include "dwarf/sites/statement_scope.h"

static void choose_in_region(const struct region *region, const GPtrArray *statements, GArray *all)
{
	g_autoptr(GArray) arrivals = arrivals_among(region, statements);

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

void line_sites_choose(struct flowgraph *graph, const GPtrArray *statements, GArray *arrivals)
{
	g_autoptr(GHashTable) by_owner =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct arrival));
	GHashTableIter each;
	void *owner, *owned;

	for (guint i = 0; i < statements->len; i++) {
		struct statement *statement = statements->pdata[i];

		/* gcc opens a `.part` with the row of the function's opening brace again. */
		if (graph->is_part && statement->address == graph->start && statement->view == 0)
			continue;
		if (!g_hash_table_contains(by_owner, statement->owner))
			g_hash_table_insert(by_owner, statement->owner, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(by_owner, statement->owner), statement);
	}
	for (g_hash_table_iter_init(&each, by_owner);
	     g_hash_table_iter_next(&each, &owner, &owned);) {
		const struct statement *any = statements->pdata[0];

		choose_in_region(&(struct region){ graph, owner, any->place }, owned, chosen);
	}
	g_array_sort(chosen, compare_arrivals);
	g_array_append_vals(arrivals, chosen->data, chosen->len);
}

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

bool line_sites_add(const GArray *arrivals, GPtrArray *sites, GError **error)
{
	for (guint i = 0; i < arrivals->len; i++)
		if (!add_site(arrival_at(arrivals, i), sites, error))
			return false;
	return true;
}
