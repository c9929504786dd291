#include "dwarf/sites/entry_sites.h"

#include "dwarf/code/atomic.h"
#include "dwarf/sites/exactness.h"
#include "dwarf/sites/exactness_calls.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/inlined.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/statement.h"

/*
 * A function that needs no frame can open with its loop:
 *     spin: subl $1,(%rdi); jg spin; ret
 * No instruction of it runs just once a call, before the parameters have changed.
 */
bool entry_sites_is_loop_head(struct function *function)
{
	const struct machine *machine = function->binary->machine;
	struct bytes bytes = binary_bytes_at(function->binary, function->entry);

	/* No loop holds the `endbr64` or `call __fentry__` that opens a kernel function. */
	if (function->binary->kind != BINARY_USER && machine->opens_with_ftrace &&
	    machine->opens_with_ftrace(bytes))
		return false;

	struct cfg *cfg = function_cfg(function);
	int position = cfg ? cfg_find(cfg, function->entry) : -1;
	struct edges before = position < 0 ? (struct edges){ 0 } : cfg_predecessors(cfg, position);

	for (guint i = 0; i < before.count; i++)
		if (cfg_insn(cfg, before.to[i])->target == function->entry &&
		    cfg_insn(cfg, before.to[i])->flow != FLOW_CALL)
			return true;
	return false;
}

static struct site *add_site(const struct function_instance *copy, enum site_role role, uint64_t pc,
			     GPtrArray *sites)
{
	struct site *site = site_new(copy->function, copy->scope, role, pc);

	site->name = g_strdup(copy->name);
	site->is_first_poll = copy->is_poll;
	g_ptr_array_add(sites, site);
	return site;
}

static bool add_out_of_line(const struct function_instance *copy, GPtrArray *sites, GError **error)
{
	struct range regrowth;
	uint64_t pc = go_stack_check_skip(copy->function, &regrowth);
	struct cfg *cfg = regrowth.end ? function_cfg(copy->function) : NULL;

	if (cfg ? !cfg_only_falls_into(cfg, cfg_find(cfg, pc))
		: entry_sites_is_loop_head(copy->function) && !atomic_opens(copy->function))
		return fail(
			error,
			"'%s' starts with the head of a loop, so a probe there would fire on "
			"every turn, not once a call\n'%s+0' forces it; '%s%%return' fires once a call",
			copy->name, copy->name, copy->name);
	return placement_settle(add_site(copy, SITE_ENTRY, pc, sites), error);
}

/* One site at the arrival, or one on each of its ways in: see inlined_ways_in(). */
static bool add_inlined_entry(const struct function_instance *copy, const struct arrival *arrival,
			      GPtrArray *sites, GError **error)
{
	g_autoptr(GPtrArray) ways = inlined_ways_in(arrival);
	const struct statement *entry = arrival->statement;

	for (guint i = 0; i < (ways ? MAX(ways->len, 1) : 1); i++) {
		struct site *site = add_site(copy, SITE_INLINED, entry->address, sites);
		const struct insn *way =
			ways && ways->len && entry->address != copy->function->entry
				? ways->pdata[i]
				: NULL;

		site->view = entry->view;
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

static bool add_inlined(const struct function_instance *copy, GPtrArray *sites, GError **error)
{
	g_autoptr(GArray) arrivals = inlined_arrivals(statement_graph(copy->function), copy->scope);
	guint before = sites->len;

	for (guint i = 0; i < arrivals->len; i++)
		if (!add_inlined_entry(copy, arrival_at(arrivals, i), sites, error))
			return false;
	if (arrivals->len)
		site_doubt(sites, before, exactness_of_region(arrivals));
	return true;
}

bool entry_sites_add(const struct function_instance *copy, GPtrArray *sites, GError **error)
{
	guint before = sites->len;

	if (!(function_instance_is_inlined(copy) ? add_inlined : add_out_of_line)(copy, sites,
										  error))
		return false;
	site_doubt(sites, before, exactness_calls_of_entry(copy));
	return true;
}

struct site *entry_sites_of_code(struct function *function, GError **error)
{
	g_autoptr(GPtrArray) sites = site_array();
	g_autofree char *name = function_name(function) ?: g_strdup("the function");
	struct function_instance copy = { function, function->root, name, .continues = false };

	if (function->role == ROLE_COLD) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "this is the cold part of '%s', which no call enters", name);
		return NULL;
	}
	return add_out_of_line(&copy, sites, error) ? g_ptr_array_steal_index(sites, 0) : NULL;
}
