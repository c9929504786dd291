#include "dwarf/sites/tail_calls.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/return_hazards.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/placement.h"

#include <string.h>

/* With these a call can end without its return. */
#define ABANDONING (HAZARD_THROWS | HAZARD_LONG_JUMPS | HAZARD_SWITCHES_STACK | HAZARD_UNKNOWN_CODE)

struct job {
	const struct function_instance *instance;
	const GPtrArray *instances;
	const GArray *exits;
	GPtrArray *sites;
	guint first; /* of `sites`, the first that is this instance's */
};

static const struct exit *exit_at(const GArray *exits, guint position)
{
	return &g_array_index(exits, struct exit, position);
}

bool tail_calls_refuse(const struct exit *jump, GError **error)
{
	struct binary *binary = jump->function->binary;
	struct function *callee = jump->target ? function_at(binary, jump->target) : NULL;
	const char *import = jump->target ? NULL : linkage_callee(binary, jump->insn);
	g_autofree char *name = NULL;
	g_autofree char *label = site_label(&(struct site){
		.binary = binary, .function = jump->function, .address = jump->insn->address });

	if (import)
		name = demangle_name(import, false);
	else if (callee)
		name = function_name(callee);
	return fail(error, "%s in a tail call to %s, at %s",
		    jump->kind == EXIT_TAIL_CALL ? "ends" : "may end", name ?: "unknown code",
		    label);
}

static bool set_condition(struct site *site, const struct exit *exit, GError **error)
{
	if (exit->kind != EXIT_CONDITIONAL)
		return true;
	site->condition = exits_condition(exit);
	return (site->condition && site->address == exit->insn->address) ||
	       tail_calls_refuse(exit, error);
}

struct site *tail_calls_add_site(const struct function_instance *instance, enum site_role role,
				 const struct exit *exit, GPtrArray *sites, GError **error)
{
	struct site *site =
		site_new(exit->function, exit->function->root, role, exit->insn->address);
	g_autoptr(GError) cause = NULL;

	site->name = g_strdup(instance->name);
	site->jump_target = linkage_likely_target(site->binary, exit->insn);
	if (!placement_settle(site, &cause))
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "has a way out that takes no probe (%.*s)",
			    (int)strcspn(cause->message, "\n"), cause->message);
	if (cause || !set_condition(site, exit, error)) {
		site_free(site);
		return NULL;
	}
	if (exit->function != instance->function)
		site_stand_for(site, instance->function);
	g_ptr_array_add(sites, site);
	return site;
}

/* Several jumps may lead to one callee, whose sites then serve them all. */
static bool add_once(struct job *job, enum site_role role, const struct exit *exit,
		     bool is_in_flight)
{
	struct site *site = tail_calls_add_site(job->instance, role, exit, job->sites, NULL);

	if (!site)
		return false;
	site->is_in_flight = is_in_flight;
	for (guint i = job->first; i + 1 < job->sites->len; i++) {
		const struct site *other = job->sites->pdata[i];

		if (other->role == role && other->address == site->address) {
			g_ptr_array_set_size(job->sites, (int)job->sites->len - 1);
			break;
		}
	}
	return true;
}

static bool add_at_entry(struct job *job, enum site_role role, struct function *function)
{
	struct exit entry = { .function = function,
			      .insn = &(struct insn){ .address = function->entry } };

	return !entry_sites_is_loop_head(function) && add_once(job, role, &entry, false);
}

static bool add_returns(struct job *job, const struct continuation *continuation)
{
	for (guint i = 0; i < continuation->returns->len; i++)
		if (!add_once(job, SITE_TAIL_EXIT, exit_at(continuation->returns, i), false))
			return false;
	return true;
}

static bool leads_to_entry(const struct exit *jump)
{
	return jump->kind != EXIT_OTHER &&
	       function_at(jump->function->binary, jump->target)->entry == jump->target;
}

/* Two probes at one address fire in no set order, so none may share that of the entry. */
static bool is_alone_at_entry(const struct job *job, const struct function *callee)
{
	for (guint i = job->first; i < job->sites->len; i++) {
		const struct site *site = job->sites->pdata[i];

		if (site->role == SITE_TAIL_ENTRY && function_holds(callee, site->address) &&
		    site->address != callee->entry)
			return false;
	}
	return true;
}

static bool hand_note_through(struct job *job, struct function *callee)
{
	g_autoptr(GArray) exits = exits_of(callee);

	for (guint i = 0; i < exits->len; i++) {
		const struct exit *exit = exit_at(exits, i);
		bool is_first = exit->insn->address == callee->entry;

		if (exit->kind != EXIT_RETURN && exits_never_returns(exit))
			continue;
		if (exit->kind != EXIT_RETURN && !leads_to_entry(exit))
			return false;
		/* A function of one instruction has the note while it is still in flight. */
		if (is_first && exit->kind == EXIT_RETURN)
			return add_once(job, SITE_TAIL_EXIT, exit, true);
		if (is_first)
			return exit->kind == EXIT_TAIL_CALL;
		if (!add_once(job, exit->kind == EXIT_RETURN ? SITE_TAIL_EXIT : SITE_TAIL_JUMP,
			      exit, false))
			return false;
	}
	return add_at_entry(job, SITE_TAIL_ENTRY, callee) && is_alone_at_entry(job, callee);
}

/* Where it leads back to the function, two calls would end at one return, and there is one note. */
static bool can_follow(const struct job *job, const struct continuation *continuation)
{
	if (function_language(job->instance->function)->moves_stacks ||
	    continuation->lost_at.insn || continuation->reenters)
		return false;
	for (guint i = 0; i < job->instances->len; i++) {
		const struct function_instance *instance = job->instances->pdata[i];

		if (g_ptr_array_find(continuation->functions, instance->function, NULL))
			return false;
	}
	for (guint i = 0; i < continuation->functions->len; i++)
		if (return_hazards_within(continuation->functions->pdata[i]) &
		    HAZARD_SWITCHES_STACK)
			return false;
	return true;
}

static bool follow(struct job *job, const struct exit *jump,
		   const struct continuation *continuation, bool hands_note_on)
{
	if (!hands_note_on)
		return add_returns(job, continuation) && add_once(job, SITE_TAIL_CALL, jump, false);
	for (guint i = 0; i < continuation->functions->len; i++)
		if (!hand_note_through(job, continuation->functions->pdata[i]))
			return false;
	return leads_to_entry(jump) && add_once(job, SITE_TAIL_CALL, jump, true);
}

/* Whether any of the tail calls that can be followed may never come back. */
static bool may_abandon_note(const struct job *job)
{
	for (guint i = 0; i < job->exits->len; i++) {
		const struct exit *exit = exit_at(job->exits, i);
		g_auto(continuation) continuation = { 0 };

		if (exit->kind == EXIT_RETURN)
			continue;
		exits_follow(exit, &continuation);
		if (continuation.returns->len && can_follow(job, &continuation) &&
		    return_hazards_after(exit, ABANDONING) & ABANDONING)
			return true;
	}
	return false;
}

static bool add_jump(struct job *job, const struct exit *jump, bool hands_note_on, GError **error)
{
	g_auto(continuation) continuation = { 0 };
	guint before = job->sites->len;

	exits_follow(jump, &continuation);
	if (exits_ends_no_call(&continuation))
		return true;
	if (jump->kind == EXIT_OTHER || continuation.rejoins)
		return tail_calls_refuse(jump, error);
	if (can_follow(job, &continuation) && follow(job, jump, &continuation, hands_note_on))
		return true;
	g_ptr_array_set_size(job->sites, (int)before);
	return tail_calls_add_site(job->instance, SITE_DEPARTURE, jump, job->sites, error);
}

static bool add_each_exit(struct job *job, GError **error)
{
	/* A signal handler may call siglongjmp() anywhere. */
	bool hands_note_on =
		may_abandon_note(job) ||
		return_hazards_of_binary(job->instance->function->binary) & HAZARD_LONG_JUMPS;

	for (guint i = 0; i < job->exits->len; i++) {
		const struct exit *exit = exit_at(job->exits, i);

		if (exit->kind != EXIT_RETURN) {
			if (!add_jump(job, exit, hands_note_on, error))
				return false;
		} else if (!tail_calls_add_site(job->instance, SITE_EXIT, exit, job->sites,
						error)) {
			return false;
		}
	}
	return true;
}

/*
 * Assembly leaves in ways that no probe on one instruction can watch. So the whole function is
 * treated as a tail call that is made at its entry: its own returns take the note too.
 */
static bool add_note_at_entry(struct job *job)
{
	struct function *function = job->instance->function;

	if (function_language(function)->moves_stacks || may_abandon_note(job) ||
	    return_hazards_within(function) & (HAZARD_SWITCHES_STACK | HAZARD_READS_RETURN))
		return false;
	for (guint i = 0; i < job->exits->len; i++) {
		const struct exit *exit = exit_at(job->exits, i);
		g_auto(continuation) continuation = { 0 };

		if (exit->insn->address == function->entry && exit->kind == EXIT_RETURN)
			return false;
		if (exit->kind == EXIT_RETURN) {
			if (!add_once(job, SITE_TAIL_EXIT, exit, false))
				return false;
			continue;
		}
		exits_follow(exit, &continuation);
		if (!can_follow(job, &continuation) || !add_returns(job, &continuation))
			return false;
	}
	return add_at_entry(job, SITE_TAIL_CALL, function);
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

/* Takes the sites of an attempt back, unless it has succeeded. */
static bool settle(struct job *job, bool has_succeeded)
{
	if (!has_succeeded)
		g_ptr_array_set_size(job->sites, (int)job->first);
	return has_succeeded;
}

bool tail_calls_add_sites(const struct function_instance *instance, const GPtrArray *instances,
			  const GArray *exits, GPtrArray *sites, GError **error)
{
	struct job job = { instance, instances, exits, sites, sites->len };
	g_autoptr(GError) obstacle = NULL;

	if ((may_share_returns(instance->function) && settle(&job, add_note_at_entry(&job))) ||
	    settle(&job, add_each_exit(&job, &obstacle)) || settle(&job, add_note_at_entry(&job)))
		return true;
	g_propagate_error(error, g_steal_pointer(&obstacle));
	return false;
}
