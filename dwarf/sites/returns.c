#include "dwarf/sites/returns.h"

#include "dwarf/code/return_hazards.h"
#include "dwarf/code/unwind.h"
#include "dwarf/lookup/function_instance.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/tail_calls.h"

struct job {
	const GPtrArray *instances;
	struct return_options options;
	GPtrArray *sites;
	guint first; /* of `sites`, the first that is this function's */
	const struct function_instance *instance; /* the one in hand */
};

/* Code that is jumped or returned to, in case it has no unwind tables to say so. */
#define NEVER_CALLED                                                                               \
	"_start _dl_start_user _dl_runtime_resolve* _dl_runtime_profile* __restore __restore_rt "  \
	"__start_context __startcontext thread_start _rt0_* runtime.goexit runtime.goexit.abi0 "   \
	"runtime.sigreturn*"

/*
 * A return probe overwrites the top of the stack, whatever is there: `argc` in _start, the link map
 * in the lazy resolver, the saved context in a signal trampoline.
 */
static bool is_called(struct function *function)
{
	struct binary *binary = function->binary;
	enum stack_state stack = unwind_stack_at(binary, function->entry);

	if (stack == STACK_NOT_AS_CALLED || function->role == ROLE_COLD ||
	    (function->symbol && insn_is_listed(function->symbol->name, NEVER_CALLED)))
		return false;

	bool starts_program = function->start == binary->file->header.e_entry;

	if (!starts_program &&
	    (function->root ? !function_is_assembly(function) : stack == STACK_AS_CALLED))
		return true;

	/* Before 2.38, ld gave a library's first function as its entry point. */
	g_autoptr(GArray) exits = exits_of(function);

	for (guint i = 0; exits && i < exits->len; i++)
		if (!starts_program || g_array_index(exits, struct exit, i).kind == EXIT_RETURN)
			return true;
	return !exits && !starts_program;
}

bool returns_has_return_address(struct binary *binary, struct function *function, uint64_t address)
{
	enum stack_state stack = unwind_stack_at(binary, address);

	if (!function)
		return stack != STACK_NOT_AS_CALLED && address != binary->file->header.e_entry;
	if (function_language(function)->moves_stacks)
		return false;
	/* A function that only the unwind tables know may be the cold part of another. */
	if ((address == function->entry || function->symbol) && function->role != ROLE_COLD &&
	    !is_called(function))
		return false;
	return stack == STACK_AS_CALLED || (stack == STACK_UNKNOWN && address == function->entry);
}

bool returns_are_absent(struct function *function)
{
	g_autoptr(GArray) exits = function->binary->kind == BINARY_USER ? exits_of(function) : NULL;

	for (guint i = 0; exits && i < exits->len; i++) {
		const struct exit *exit = &g_array_index(exits, struct exit, i);

		if (exit->kind == EXIT_RETURN || !exits_never_returns(exit))
			return false;
	}
	return exits;
}

static unsigned kernel_hazards(const struct job *job)
{
	return job->options.meets_seccomp ? HAZARD_SECCOMP : 0;
}

static unsigned hazards_of(const struct job *job, struct function *function)
{
	return return_hazards_of_call(function, HAZARDS_HARMFUL) | kernel_hazards(job);
}

static const char *kernel_probe_doubt(unsigned hazards)
{
	return hazards & HAZARD_RECURSES
		       ? "it is recursive, and the kernel drops all but 64 pending returns of a thread"
		       : NULL;
}

static bool add_lasting_exit(struct job *job, const struct exit *exit, GError **error)
{
	if (exit->kind == EXIT_RETURN)
		return tail_calls_add_site(job->instance, SITE_EXIT, exit, job->sites, error);

	g_auto(continuation) continuation = { 0 };

	exits_follow(exit, &continuation);
	if (exits_ends_no_call(&continuation))
		return true;
	if (job->options.method == RETURNS_INSTRUCTIONS || exit->kind != EXIT_TAIL_CALL ||
	    continuation.rejoins)
		return tail_calls_refuse(exit, error);

	unsigned hazards = return_hazards_after(exit, HAZARDS_HARMFUL) | kernel_hazards(job);

	if (hazards & HAZARDS_HARMFUL)
		return tail_calls_refuse(exit, error);

	struct site *site =
		tail_calls_add_site(job->instance, SITE_RETURN, exit, job->sites, error);

	if (site)
		site->why_approximate = kernel_probe_doubt(hazards);
	return site;
}

/* The error completes "it ...". */
static bool add_instructions(struct job *job, GError **error)
{
	struct function *function = job->instance->function;
	g_autoptr(GArray) exits = exits_of(function);
	guint before = job->sites->len;

	if (!exits)
		return fail(error, "has return instructions that cannot be found");
	if (job->options.is_traced &&
	    !tail_calls_add_sites(job->instance, job->instances, exits, job->sites, error))
		return false;
	for (guint i = 0; !job->options.is_traced && i < exits->len; i++) {
		if (add_lasting_exit(job, &g_array_index(exits, struct exit, i), error))
			continue;
		g_ptr_array_set_size(job->sites, (int)before);
		return false;
	}
	if (return_hazards_within(function) & HAZARD_SWITCHES_STACK)
		site_doubt(job->sites, before,
			   "it switches stacks, so its returns end other calls");
	return true;
}

static struct site *add_at_entry(struct job *job, enum site_role role, GError **error)
{
	struct function *function = job->instance->function;
	struct site *site = site_new(function, function->root, role, function->entry);

	site->name = g_strdup(job->instance->name);
	g_ptr_array_add(job->sites, site);
	return placement_settle(site, error) ? site : NULL;
}

static bool add_kernel_probe(struct job *job, unsigned hazards, GError **error)
{
	struct function *function = job->instance->function;
	struct site *site = add_at_entry(job, SITE_RETURN, error);

	if (site && function->binary->kind == BINARY_USER)
		site->why_approximate =
			entry_sites_is_loop_head(function)
				? "it starts with the head of a loop, so the kernel's return probe fires for every turn"
				: kernel_probe_doubt(hazards);
	return site;
}

/* Whether the kernel's probe may stand in for instructions, where it is harmless. */
static bool may_fall_back(const struct job *job)
{
	return job->options.method == RETURNS_AUTO &&
	       !(job->options.is_traced &&
		 job->instance->function->binary->machine->finds_all_returns);
}

static bool refuse(const struct job *job, const char *obstacle, unsigned hazards, GError **error)
{
	const char *name = job->instance->name;
	bool is_harmful = hazards & HAZARDS_HARMFUL;

	if (!may_fall_back(job))
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the return of '%s' cannot be probed on instructions: it %s", name,
			    obstacle);
	else
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the return of '%s' cannot be probed safely: it %s, and the kernel's "
			    "return probe %s%s",
			    name, obstacle,
			    is_harmful ? "could kill or mislead the program, as "
				       : "would fire on every turn of the loop that it starts with",
			    is_harmful ? return_hazards_describe(hazards) : "");
	if (!job->options.is_traced && job->instance->function->binary->machine->finds_all_returns)
		failure_hint(error, "--trace needs no return probe, and can watch a tail call");
	if (!(hazards & (HAZARD_MOVES_STACK | HAZARD_READS_RETURN)))
		failure_hint(error, "--returns=kernel takes the kernel's return probe%s",
			     is_harmful ? " all the same" : "");
	return false;
}

/* A function that never returns still gets an event where it can, which never fires. */
static bool add_instance(struct job *job, GError **error)
{
	struct function *function = job->instance->function;
	g_autoptr(GError) obstacle = NULL;
	guint before = job->sites->len;

	if (add_instructions(job, &obstacle) && job->sites->len > before)
		return true;
	/* Nothing makes the note that this waits for. */
	if (!obstacle && job->options.is_traced)
		return add_at_entry(job, SITE_TAIL_EXIT, error);

	unsigned hazards = hazards_of(job, function);

	if (may_fall_back(job) && !(hazards & HAZARDS_HARMFUL) &&
	    !entry_sites_is_loop_head(function))
		return add_kernel_probe(job, hazards, error);
	return !obstacle || refuse(job, obstacle->message, hazards, error);
}

static bool add_kernel_probes(struct job *job, unsigned warned_of, GPtrArray *notes, GError **error)
{
	for (guint i = 0; i < job->instances->len; i++) {
		job->instance = job->instances->pdata[i];

		struct function *function = job->instance->function;
		unsigned hazards = warned_of ? hazards_of(job, function) : 0;

		if (hazards & warned_of)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"the kernel's return probe on '%s' could kill or mislead the program, as %s",
					job->instance->name, return_hazards_describe(hazards)));
		if (!add_kernel_probe(job, hazards, error))
			return false;
	}
	return true;
}

static bool add_instances(struct job *job, GError **error)
{
	for (guint i = 0; i < job->instances->len; i++) {
		job->instance = job->instances->pdata[i];
		if (!add_instance(job, error))
			return false;
	}
	return true;
}

/* The sites of one kernel event are all of one kind, so all instances decide together. */
static bool add_lasting(struct job *job, GPtrArray *notes, GError **error)
{
	unsigned hazards = 0;

	for (guint i = 0; i < job->instances->len; i++) {
		const struct function_instance *instance = job->instances->pdata[i];

		hazards |= hazards_of(job, instance->function);
		if (hazards & HAZARDS_HARMFUL || entry_sites_is_loop_head(instance->function))
			return add_instances(job, error);
	}
	if (!(hazards & HAZARD_RECURSES))
		return add_kernel_probes(job, 0, notes, error);

	/* That is a reason to prefer instructions, but not to refuse, or to make two events. */
	job->options.method = RETURNS_INSTRUCTIONS;
	if (add_instances(job, NULL) && job->sites->len > job->first)
		return true;
	g_ptr_array_set_size(job->sites, (int)job->first);
	return add_kernel_probes(job, HAZARDS_HARMFUL, notes, error);
}

static bool choose(struct job *job, GPtrArray *notes, GError **error)
{
	for (guint i = 0; i < job->instances->len; i++) {
		const struct function_instance *instance = job->instances->pdata[i];

		if (instance->function->binary->kind != BINARY_USER)
			return add_kernel_probes(job, 0, notes, error);
		if (!is_called(instance->function))
			return fail(
				error,
				"'%s' has no return to probe: it is not entered by a call, or never goes back to one",
				instance->name);
	}
	if (job->options.method == RETURNS_KERNEL)
		return add_kernel_probes(job, HAZARDS_HARMFUL, notes, error);
	if (job->options.method == RETURNS_AUTO && !job->options.is_traced)
		return add_lasting(job, notes, error);
	return add_instances(job, error);
}

bool returns_add_sites(const GPtrArray *instances, struct return_options options, GPtrArray *sites,
		       GPtrArray *notes, GError **error)
{
	struct job job = {
		.instances = instances, .options = options, .sites = sites, .first = sites->len
	};

	return choose(&job, notes, error);
}
