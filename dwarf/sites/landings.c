#include "dwarf/sites/landings.h"

#include "dwarf/code/callers.h"
#include "dwarf/code/unwind.h"
#include "dwarf/sites/placement.h"

#define MAX_JUMPERS 256

struct job {
	const struct site *departure;
	struct landings_query *query;
	GPtrArray *sites;
	GPtrArray *callees; /* the function, and those that jump to it */
	GHashTable *seen; /* the calls, as their struct insn */
};

static bool add_site(struct job *job, enum site_role role, struct function *caller,
		     uint64_t address, uint64_t landing)
{
	const struct site *departure = job->departure;
	struct site *site = site_new(caller, caller->root, role, address);

	g_ptr_array_add(job->sites, site);
	if (!placement_settle(site, NULL) || site->is_on_wide_nop || site->why_approximate)
		return false;
	site_stand_for(site, departure->function);
	site->name = g_strdup(departure->name);
	site->why_approximate = departure->why_approximate;
	site->landing = landing;
	return role == SITE_APPROACH || (!site->changed_registers && !site->changed_memory);
}

/* On i386 a callee may pop arguments too, and then the stack pointer does not tell its position. */
static bool pops_only_return_address(struct binary *binary, uint64_t call, uint64_t landing)
{
	struct frame_rule before, after;

	if (binary->machine->word_size == sizeof(uint64_t))
		return true;
	return unwind_frame_rule(binary, call, &before) &&
	       unwind_frame_rule(binary, landing, &after) &&
	       before.reg == binary->machine->stack_pointer && after.reg == before.reg &&
	       after.offset == before.offset;
}

static bool add_landing(struct job *job, struct caller call)
{
	const struct cfg *code = function_cfg(call.function);

	if (!cfg_successors(code, call.position).count)
		return false;

	uint64_t landing = cfg_insn(code, call.position + 1)->address;
	struct edges ways = cfg_predecessors(code, call.position + 1);

	for (guint i = 0; i < ways.count; i++)
		if (!add_site(job, SITE_APPROACH, call.function,
			      cfg_insn(code, ways.to[i])->address, landing))
			return false;
	return pops_only_return_address(call.function->binary,
					cfg_insn(code, call.position)->address, landing) &&
	       add_site(job, SITE_LANDING, call.function, landing, landing);
}

static void meet_candidate(struct job *job, const struct function *callee, uint64_t candidate)
{
	GHashTable *wanted = job->query->callers;
	guint before = job->sites->len;
	struct caller caller;

	if ((wanted && !g_hash_table_contains(wanted, function_at(callee->binary, candidate))) ||
	    !callers_confirm(callee, candidate, &caller))
		return;

	const struct insn *insn = cfg_insn(function_cfg(caller.function), caller.position);

	if (!g_hash_table_add(job->seen, (void *)insn))
		return;
	if (insn->flow != FLOW_CALL) {
		if (job->callees->len < MAX_JUMPERS &&
		    !g_ptr_array_find(job->callees, caller.function, NULL))
			g_ptr_array_add(job->callees, caller.function);
	} else if (add_landing(job, caller)) {
		job->query->room--;
	} else {
		g_ptr_array_set_size(job->sites, (int)before);
	}
}

static void add_for(const struct site *departure, GPtrArray *sites, struct landings_query *query)
{
	g_autoptr(GPtrArray) callees = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct job job = { departure, query, sites, callees, seen };

	g_ptr_array_add(callees, departure->function);
	for (guint i = 0; i < callees->len && query->room; i++) {
		g_autoptr(GArray) candidates = callers_candidates(callees->pdata[i]);

		for (guint j = 0; j < candidates->len && query->room; j++)
			meet_candidate(&job, callees->pdata[i],
				       g_array_index(candidates, uint64_t, j));
	}
}

void landings_add_sites(GPtrArray *sites, struct landings_query *query)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (guint i = 0, count = sites->len; i < count; i++) {
		const struct site *site = sites->pdata[i];

		/* Go may move the stack before the call comes back. */
		if (site->role == SITE_DEPARTURE &&
		    !function_language(site->function)->moves_stacks &&
		    g_hash_table_add(done, site->function))
			add_for(site, sites, query);
	}
}
