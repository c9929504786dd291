#include "dwarf/sites/landings.h"

#include "dwarf/code/callee.h"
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

static bool add_site(GPtrArray *sites, enum site_role role, struct function *caller,
		     uint64_t address, uint64_t landing)
{
	struct site *site = site_new(caller, caller->root, role, address);

	g_ptr_array_add(sites, site);
	if (!placement_settle(site, NULL) || site->is_on_wide_nop || site->why_approximate)
		return false;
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

static bool add_landing(GPtrArray *sites, struct caller call)
{
	const struct cfg *code = function_cfg(call.function);

	if (!cfg_successors(code, call.position).count)
		return false;

	uint64_t landing = cfg_insn(code, call.position + 1)->address;
	struct edges ways = cfg_predecessors(code, call.position + 1);

	for (guint i = 0; i < ways.count; i++)
		if (!add_site(sites, SITE_APPROACH, call.function,
			      cfg_insn(code, ways.to[i])->address, landing))
			return false;
	return pops_only_return_address(call.function->binary,
					cfg_insn(code, call.position)->address, landing) &&
	       add_site(sites, SITE_LANDING, call.function, landing, landing);
}

static void stand_for(struct site *site, const struct site *departure)
{
	site_stand_for(site, departure->function);
	site->name = g_strdup(departure->name);
	site->why_approximate = departure->why_approximate;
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
	} else if (add_landing(job->sites, caller)) {
		for (guint i = before; i < job->sites->len; i++)
			stand_for(job->sites->pdata[i], job->departure);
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

/* One for each function. Go may move the stack before the call comes back. */
static GPtrArray *departures_in(const GPtrArray *sites)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	GPtrArray *departures = g_ptr_array_new();

	for (guint i = 0; i < sites->len; i++) {
		struct site *site = sites->pdata[i];

		if (site->role == SITE_DEPARTURE &&
		    !function_language(site->function)->moves_stacks &&
		    g_hash_table_add(done, site->function))
			g_ptr_array_add(departures, site);
	}
	return departures;
}

void landings_add_sites(GPtrArray *sites, struct landings_query *query)
{
	g_autoptr(GPtrArray) departures = departures_in(sites);

	for (guint i = 0; i < departures->len; i++)
		add_for(departures->pdata[i], sites, query);
}

void landings_add_unplaced(GPtrArray *sites)
{
	g_autoptr(GPtrArray) departures = departures_in(sites);

	for (guint i = 0; i < departures->len; i++) {
		const struct site *departure = departures->pdata[i];
		struct site *site =
			site_new(departure->function, NULL, SITE_LANDING, departure->address);

		stand_for(site, departure);
		site->is_unplaced = true;
		g_ptr_array_add(sites, site);
	}
}

/* Its notes go by the stack pointer and the preserved registers, as they are at the landing. */
static bool is_undisturbed(const struct site *site)
{
	const struct machine *machine = site->binary->machine;

	if (site->role == SITE_LANDING)
		return site->address == site->landing;
	return !(site->changed_registers &
		 (machine->preserved_registers | 1U << machine->stack_pointer));
}

bool landings_at(struct binary *binary, uint64_t address, struct landing *landing)
{
	struct function *caller = function_at(binary, address - 1);
	const struct cfg *code =
		caller && !function_language(caller)->moves_stacks ? function_cfg(caller) : NULL;
	int position = code ? cfg_find(code, address) : -1;
	const struct insn *insn = position > 0 ? cfg_insn(code, position - 1) : NULL;
	struct caller call = { caller, position - 1 };

	landing->sites = site_array();
	if (!insn || insn->flow != FLOW_CALL || insn->address + insn->size != address ||
	    !add_landing(landing->sites, call))
		return false;
	for (guint i = 0; i < landing->sites->len; i++)
		if (!is_undisturbed(landing->sites->pdata[i]))
			return false;
	landing->call = insn->address;
	landing->callee = callee_of(call);
	return true;
}

void landings_clear(struct landing *landing)
{
	g_clear_pointer(&landing->sites, g_ptr_array_unref);
	g_clear_pointer(&landing->callee, value_unref);
}
