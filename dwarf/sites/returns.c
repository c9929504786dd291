#include "dwarf/sites/returns.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/unwind.h"
#include "dwarf/lookup/function_instance.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/return_hazards.h"

/*
 * A trace notes the thread and its stack pointer at a tail call, and the callee's return takes that
 * note: see site.h. These skip the return, so a stale note may match a later call.
 */
#define ABANDONING (HAZARD_THROWS | HAZARD_LONG_JUMPS | HAZARD_CALLS_BACK)
/* With these, the thread that returns may not be the one that left the note. */
#define CHANGING_THREAD (HAZARD_SWITCHES_STACK | HAZARD_FORKS)

struct job {
	const GPtrArray *instances;
	struct return_options options;
	GPtrArray *sites;
	guint first; /* of `sites`, the first that is this function's */
	const struct function_instance *instance; /* the one in hand */
	/* Why return instructions would not do, completing "it ...". */
	char *obstacle;
	const struct insn *tail_call; /* that this is about, or NULL */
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

static struct site *add_site(struct job *job, enum site_role role, struct function *holder,
			     uint64_t address, GError **error)
{
	struct site *site = site_new(holder, holder->root, role, address);

	site->name = g_strdup(job->instance->name);
	g_ptr_array_add(job->sites, site);
	return placement_settle(site, error) ? site : NULL;
}

static bool give_up(struct job *job, const struct insn *tail_call, char *obstacle)
{
	g_free(job->obstacle);
	job->obstacle = obstacle;
	job->tail_call = tail_call;
	return false;
}

static struct site *try_site(struct job *job, enum site_role role, struct function *holder,
			     uint64_t address)
{
	g_autoptr(GError) error = NULL;
	struct site *site = add_site(job, role, holder, address, &error);

	if (!site)
		give_up(job, NULL,
			g_strdup_printf("has a way out that takes no probe (%.*s)",
					(int)strcspn(error->message, "\n"), error->message));
	return site;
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

static const char *note_doubt(unsigned hazards)
{
	if (hazards & ABANDONING)
		return "if an exception or longjmp() leaves its tail call, and the same indirect call then enters that callee, the return is taken for its own";
	return hazards & CHANGING_THREAD
		       ? "its tail call may return in another thread or process, which is missed"
		       : NULL;
}

static char *callee_name(const struct exit *exit)
{
	struct binary *binary = exit->function->binary;
	struct function *callee = exit->target ? function_at(binary, exit->target) : NULL;
	const char *import = exit->target ? NULL : linkage_callee(binary, exit->insn);

	return (import	 ? demangle_name(import, false)
		: callee ? function_name(callee)
			 : NULL)
		       ?: g_strdup("unknown code");
}

static bool give_up_at(struct job *job, const struct exit *exit, const char *detail)
{
	g_autofree char *callee = callee_name(exit);

	return give_up(job, exit->insn,
		       g_strdup_printf("%s in a tail call to %s%s",
				       exit->kind == EXIT_TAIL_CALL ? "ends" : "may end", callee,
				       detail));
}

/* Two calls would then end at one return, and there is one note. */
static bool calls_it_again(const struct job *job, const struct continuation *continuation)
{
	for (guint i = 0; i < job->instances->len; i++) {
		const struct function_instance *instance = job->instances->pdata[i];

		if (g_ptr_array_find(continuation->functions, instance->function, NULL))
			return true;
	}
	return continuation->reenters;
}

/* Each instance of a function has notes of its own. */
static bool has_site_like(const struct job *job, const struct site *site)
{
	for (guint i = job->first; i < job->sites->len; i++) {
		const struct site *other = job->sites->pdata[i];

		if (other->role == site->role && other->address == site->address &&
		    other->function == site->function)
			return true;
	}
	return false;
}

/* The site is in the callee's code, and stands for the jump: its names and result are the caller's.
 */
static bool add_tail_exit(struct job *job, const struct exit *jump, const struct exit *end)
{
	struct site *site = try_site(job, SITE_TAIL_EXIT, end->function, end->insn->address);

	if (!site)
		return false;
	site->function = jump->function;
	site->scope = jump->function->root;
	site->pc = jump->insn->address;
	g_ptr_array_steal_index(job->sites, job->sites->len - 1);
	if (has_site_like(job, site))
		site_free(site);
	else
		g_ptr_array_add(job->sites, site);
	return true;
}

static bool add_tail_exits(struct job *job, const struct exit *jump,
			   const struct continuation *continuation)
{
	if (!job->options.is_traced || function_language(jump->function)->moves_stacks ||
	    (continuation->lost_at.insn && !continuation->functions->len))
		return give_up_at(job, jump, "");
	if (continuation->lost_at.insn) {
		g_autofree char *further = callee_name(&continuation->lost_at);
		g_autofree char *detail = g_strconcat(", which goes on to ", further, NULL);

		return give_up_at(job, jump, detail);
	}
	if (calls_it_again(job, continuation))
		return give_up_at(job, jump, ", which jumps back to it");
	for (guint i = 0; i < continuation->functions->len; i++)
		if (return_hazards_within(continuation->functions->pdata[i]) &
		    HAZARD_SWITCHES_STACK)
			return give_up_at(job, jump, ", which returns on another stack");
	for (guint i = 0; i < continuation->returns->len; i++)
		if (!add_tail_exit(job, jump,
				   &g_array_index(continuation->returns, struct exit, i)))
			return false;
	return true;
}

static bool add_tail_call(struct job *job, const struct exit *jump,
			  const struct continuation *continuation)
{
	guint before = job->sites->len;

	if (add_tail_exits(job, jump, continuation) &&
	    try_site(job, SITE_TAIL_CALL, jump->function, jump->insn->address)) {
		site_doubt(job->sites, before, note_doubt(return_hazards_after(jump, ABANDONING)));
		return true;
	}
	g_ptr_array_set_size(job->sites, (int)before);
	if (job->options.method == RETURNS_INSTRUCTIONS)
		return false;

	unsigned hazards = return_hazards_after(jump, HAZARDS_HARMFUL) | kernel_hazards(job);

	if (hazards & HAZARDS_POSSIBLY_HARMFUL ||
	    !try_site(job, SITE_RETURN, jump->function, jump->insn->address))
		return false;
	site_doubt(job->sites, before, kernel_probe_doubt(hazards));
	return true;
}

/* Each way out is watched by itself. */
static bool add_each_exit(struct job *job, const GArray *exits)
{
	for (guint i = 0; i < exits->len; i++) {
		const struct exit *exit = &g_array_index(exits, struct exit, i);
		g_auto(continuation) continuation = { 0 };

		if (exit->kind == EXIT_RETURN) {
			if (!try_site(job, SITE_EXIT, exit->function, exit->insn->address))
				return false;
			continue;
		}
		exits_follow(exit, &continuation);
		if (exits_ends_no_call(&continuation))
			continue;
		if (exit->kind == EXIT_OTHER || continuation.rejoins)
			return give_up_at(job, exit, "");
		if (!add_tail_call(job, exit, &continuation))
			return false;
	}
	return true;
}

/*
 * A probe on `jne g` fires whether or not it jumps, and a note that is left then would be taken by
 * the next call of g. So the whole function is treated as a tail call that is made at its entry:
 * its own returns take the note too, and every way out takes it once.
 */
static bool add_note_at_entry(struct job *job, const GArray *exits)
{
	struct function *function = job->instance->function;
	guint before = job->sites->len;

	if (!job->options.is_traced || function_language(function)->moves_stacks ||
	    entry_sites_is_loop_head(function) ||
	    return_hazards_within(function) & (HAZARD_SWITCHES_STACK | HAZARD_READS_RETURN))
		return false;
	for (guint i = 0; i < exits->len; i++) {
		const struct exit *exit = &g_array_index(exits, struct exit, i);
		g_auto(continuation) continuation = { 0 };

		if (exit->kind != EXIT_RETURN)
			exits_follow(exit, &continuation);
		if (exit->kind == EXIT_RETURN ? !add_tail_exit(job, exit, exit)
					      : !add_tail_exits(job, exit, &continuation))
			return false;
	}
	if (!try_site(job, SITE_TAIL_CALL, function, function->entry))
		return false;
	site_doubt(job->sites, before, note_doubt(return_hazards_of_call(function, ABANDONING)));
	return true;
}

/*
 * Assembly may jump into another function and share its `ret`, as glibc's mempcpy does with
 * memmove. Wrappers of system calls are taken not to.
 */
static bool may_share_returns(struct function *function)
{
	struct cfg *code = function_cfg(function);

	for (guint i = 0; i < cfg_count(code); i++)
		if (cfg_insn(code, i)->is_system_call)
			return false;
	return function_is_assembly(function);
}

static bool attempt(struct job *job, bool (*add)(struct job *, const GArray *), const GArray *exits)
{
	guint before = job->sites->len;

	if (add(job, exits))
		return true;
	g_ptr_array_set_size(job->sites, (int)before);
	return false;
}

static bool add_instructions(struct job *job)
{
	struct function *function = job->instance->function;
	g_autoptr(GArray) exits = exits_of(function);
	guint before = job->sites->len;

	if (!exits)
		return give_up(job, NULL, g_strdup("has return instructions that cannot be found"));
	if (!(may_share_returns(function) && attempt(job, add_note_at_entry, exits)) &&
	    !attempt(job, add_each_exit, exits) && !attempt(job, add_note_at_entry, exits))
		return false;
	if (return_hazards_within(function) & HAZARD_SWITCHES_STACK)
		site_doubt(job->sites, before,
			   "it switches stacks, so its returns end other calls");
	return true;
}

static bool add_kernel_probe(struct job *job, unsigned hazards, GError **error)
{
	struct function *function = job->instance->function;
	struct site *site = add_site(job, SITE_RETURN, function, function->entry, error);

	if (site && function->binary->kind == BINARY_USER)
		site->why_approximate =
			entry_sites_is_loop_head(function)
				? "it starts with the head of a loop, so the kernel's return probe fires for every turn"
				: kernel_probe_doubt(hazards);
	return site;
}

static bool refuse(const struct job *job, unsigned hazards, GError **error)
{
	struct function *function = job->instance->function;
	const char *name = job->instance->name;
	bool is_harmful = hazards & HAZARDS_POSSIBLY_HARMFUL;

	if (job->options.method == RETURNS_INSTRUCTIONS)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the return of '%s' cannot be probed on instructions: it %s", name,
			    job->obstacle);
	else
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the return of '%s' cannot be probed safely: it %s, and the kernel's "
			    "return probe %s%s",
			    name, job->obstacle,
			    is_harmful ? "could kill or mislead the program, as "
				       : "would fire on every turn of the loop that it starts with",
			    is_harmful ? return_hazards_describe(hazards) : "");
	if (job->tail_call) {
		g_autofree char *label =
			site_label(&(struct site){ .binary = function->binary,
						   .function = function,
						   .address = job->tail_call->address });

		failure_hint(error,
			     "probe the return of that function, or the tail call itself at %s",
			     label);
	}
	if (!(hazards & (HAZARD_MOVES_STACK | HAZARD_READS_RETURN)))
		failure_hint(error, "--returns=kernel takes the kernel's return probe%s",
			     is_harmful ? " all the same" : "");
	return false;
}

static bool add_instance(struct job *job, GError **error)
{
	struct function *function = job->instance->function;
	guint before = job->sites->len;
	bool is_done = add_instructions(job);

	if (is_done && job->sites->len > before)
		return true;

	unsigned hazards = hazards_of(job, function);

	/* This also gives an event, which never fires, to a function that never returns. */
	if (job->options.method == RETURNS_AUTO && !(hazards & HAZARDS_POSSIBLY_HARMFUL) &&
	    !entry_sites_is_loop_head(function))
		return add_kernel_probe(job, hazards, error);
	return is_done || refuse(job, hazards, error);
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
	if (!(hazards & (HAZARD_CANCELLATION_POINT | HAZARD_RECURSES)))
		return add_kernel_probes(job, 0, notes, error);

	/* These are reasons to prefer instructions, but not to refuse, or to make two events. */
	job->options.method = RETURNS_INSTRUCTIONS;
	if (add_instances(job, NULL) &&
	    (job->sites->len > job->first || hazards & HAZARD_CANCELLATION_POINT))
		return true;
	g_ptr_array_set_size(job->sites, (int)job->first);
	return add_kernel_probes(job, HAZARDS_POSSIBLY_HARMFUL, notes, error);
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
		return add_kernel_probes(job, HAZARDS_POSSIBLY_HARMFUL, notes, error);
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
	bool is_done = choose(&job, notes, error);

	g_free(job.obstacle);
	return is_done;
}
