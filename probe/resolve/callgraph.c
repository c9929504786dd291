#include "probe/resolve/callgraph.h"

#include "dwarf/base/progress.h"
#include "dwarf/code/callers.h"
#include "dwarf/code/exits.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/vars/result.h"
#include "probe/base/naming.h"
#include "probe/base/report.h"
#include "probe/resolve/callees.h"
#include "probe/resolve/parameters.h"

#include <string.h>

/*
 * The kernel calls these on its way to a probe's handler and within it, and millions of times a
 * second besides. Probes on them would slow the whole machine, and miss most of their hits.
 */
#define USED_BY_PROBES                                                                             \
	"__rcu_read_lock __rcu_read_unlock rcu_is_watching preempt_count_add preempt_count_sub "   \
	"migrate_disable migrate_enable _raw_spin_* ktime_get_mono_fast_ns is_vmalloc_addr "       \
	"copy_from_kernel_nofault* call_rcu"

struct walk {
	struct targets *targets;
	const struct callgraph_request *request;
	struct callees *callees;
	GPtrArray *resolutions;
	GTree *left_out;
	GHashTable *seen; /* of struct function */
	uint64_t sites;
	bool has_told_of_code;
	const struct spec *top; /* while its functions are added; else NULL */
};

static char *name_of(struct function *function)
{
	return function_instance_name(function, function->root)
		       ?: g_strdup_printf("0x%" G_GINT64_MODIFIER "x", function->entry);
}

static void note_ways_out(struct callgraph_function *call, const GPtrArray *sites)
{
	for (guint i = 0; i < sites->len; i++) {
		const struct resolved_site *resolved = sites->pdata[i];

		call->has_kernel_return |= resolved->site->role == SITE_RETURN;
		if (resolved->site->role == SITE_DEPARTURE && !resolved->entry)
			call->only_jump = resolved;
	}
	if (sites->len)
		call->result = result_type(((const struct resolved_site *)sites->pdata[0])->site);

	g_autoptr(GArray) exits = call->has_kernel_return ? NULL : exits_of(call->function);

	for (guint i = 0; exits && i < exits->len; i++) {
		const struct exit *exit = &g_array_index(exits, struct exit, i);
		g_auto(continuation) continuation = { 0 };

		if (exit->kind == EXIT_RETURN)
			continue;
		exits_follow(exit, &continuation);
		g_ptr_array_extend(call->successors, continuation.functions, NULL, NULL);
	}
}

static GPtrArray *fields_at(const struct walk *walk, const struct site *entry, GError **error)
{
	const struct query *query = walk->targets->query;

	if (!walk->top || (!walk->top->arguments->len && !walk->request->has_no_parameters))
		return parameters_of(entry, query);

	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct typing_place place = { entry, .warnings = warnings, .has_decoder = true,
				      .is_pretty = query->is_pretty };
	g_autoptr(GPtrArray) fields = arguments_at(walk->top, &place, error);

	for (guint i = 0; fields && i < fields->len; i++) {
		const struct field *field = fields->pdata[i];

		if (field->problem && !field->is_implied) {
			g_set_error_literal(error, FAILURE, FAILURE_REFUSED, field->problem);
			return NULL;
		}
	}
	report_warnings(warnings);
	return g_steal_pointer(&fields);
}

static struct resolution *resolve_function(const struct walk *walk, struct target *target,
					   const struct function_instance *instance, GError **error)
{
	const struct query *query = walk->targets->query;
	g_autoptr(resolution) resolution = resolve_instance(
		target, query, spec_of_return(instance->name, "result=$retval"), instance, error);

	if (!resolution || !resolve_pair_returns(resolution, query, 0, error) ||
	    (!resolution->entries->len &&
	     !resolve_lone_entry(resolution, query, instance->function, error)))
		return NULL;
	for (guint i = 0; i < resolution->sites->len; i++)
		((struct resolved_site *)resolution->sites->pdata[i])->place->optional &=
			!walk->top;
	for (guint i = 0; i < resolution->entries->len; i++) {
		struct resolved_site *entry = resolution->entries->pdata[i];

		entry->place->optional &= !walk->top;
		g_ptr_array_unref(entry->fields);
		if (!(entry->fields = fields_at(walk, entry->site, error)))
			return NULL;
	}
	return g_steal_pointer(&resolution);
}

/* `instance` is borrowed. Only a function that cannot be probed at the top is a failure. */
static bool add_function(struct walk *walk, struct target *target,
			 const struct function_instance *instance, unsigned depth, bool is_extra,
			 GError **error)
{
	if (!g_hash_table_add(walk->seen, instance->function))
		return true;

	g_autoptr(GError) reason = NULL;
	struct resolution *resolution =
		resolve_function(walk, target, instance, depth > 1 ? &reason : error);

	if (reason)
		g_tree_replace(walk->left_out, g_strdup(instance->name),
			       g_strndup(reason->message, strcspn(reason->message, "\n")));
	if (!resolution)
		return depth > 1;

	struct callgraph_function call = { instance->function,
					   fold_shown_name(instance->name, instance->folded_with),
					   target->record.path,
					   depth,
					   is_extra,
					   .landings = g_hash_table_new(NULL, NULL),
					   .callees = g_hash_table_new(NULL, NULL),
					   .go_betweens = g_ptr_array_new(),
					   .successors = g_ptr_array_new() };

	note_ways_out(&call, resolution->sites);
	resolution->call = g_memdup2(&call, sizeof(call));
	g_ptr_array_add(walk->resolutions, resolution);
	walk->sites += resolution->sites->len + resolution->entries->len;
	return walk->sites <= walk->targets->query->max_sites ||
	       fail(error,
		    "the functions down to depth %u have more than %" G_GUINT64_FORMAT " sites\n"
		    "give a smaller --depth, or raise the limit with --max-probes",
		    depth, walk->targets->query->max_sites);
}

static bool is_called_directly(const struct function_instance *copy)
{
	g_autoptr(GArray) candidates = callers_candidates(copy->function);
	struct caller caller;

	for (guint i = 0; i < candidates->len; i++)
		if (callers_confirm(copy->function, g_array_index(candidates, uint64_t, i),
				    &caller))
			return true;
	return !copy->function->binary->machine->branch_target;
}

/* `inlined` is one of the function's inlined copies. */
static char *advise_on_inlined(const struct walk *walk, const struct function_instance *inlined)
{
	g_autofree char *outer = name_of(inlined->function);
	g_autofree char *outer_word = naming_shell_word(outer);
	g_autofree char *word = naming_shell_word(inlined->name);

	return g_strdup_printf("try %s %s, which it is inlined into, or --trace %s",
			       walk->request->option, outer_word, word);
}

static const struct function_instance *find_inlined(const GPtrArray *copies, const char *name)
{
	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];

		if (!copy->continues && function_instance_is_inlined(copy) &&
		    (!name || g_str_equal(copy->name, name)))
			return copy;
	}
	return NULL;
}

static bool add_copy(struct walk *walk, const struct located *located,
		     struct function_instance copy, unsigned depth, GError **error)
{
	const struct function_instance *inlined =
		depth == 1 ? find_inlined(located->copies.all, copy.name) : NULL;

	if (inlined)
		copy.lacks_inlined_copies =
			"its inlined calls have no entry and return, and so no tree";
	if (inlined && !is_called_directly(&copy)) {
		g_autofree char *advice = advise_on_inlined(walk, inlined);

		report_warning(
			"'%s' is only inlined here, so only calls through a pointer or from another file have a tree\n%s",
			copy.name, advice);
	}
	return add_function(walk, located->target, &copy, depth, depth > 1, error);
}

static bool add_named(struct walk *walk, const char *text, unsigned depth, GError **error)
{
	struct request request = *walk->request->top;
	g_autoptr(spec) spec = spec_parse(text, error);
	g_auto(located) located = { 0 };
	guint whole = 0;

	if (spec && (spec->kind != SPEC_NAME || spec->part != PART_WHOLE || spec->event ||
		     (spec->arguments->len && depth > 1)))
		return fail_as(FAILURE_USAGE, error,
			       "%s takes only the name of a function%s, not '%s'",
			       depth > 1 ? "--also" : walk->request->option,
			       depth > 1 ? "" : " and its arguments", text);
	if (!spec || !locate_instances(walk->targets, &request, spec, &located, error))
		return false;
	report_warnings(located.notes);
	walk->top = depth == 1 ? spec : NULL;
	for (guint i = 0; i < located.copies.all->len; i++) {
		const struct function_instance *copy = located.copies.all->pdata[i];

		if (copy->continues || function_instance_is_inlined(copy))
			continue;
		whole++;
		if (!add_copy(walk, &located, *copy, depth, error))
			return false;
	}
	walk->top = NULL;
	if (whole)
		return true;

	const struct function_instance *inlined = find_inlined(located.copies.all, NULL);
	g_autofree char *advice =
		inlined ? advise_on_inlined(walk, inlined) : g_strdup("probe one of its lines");

	return fail(error, "'%s' exists only inlined, so it has no calls of its own\n%s", text,
		    advice);
}

static bool is_go_between(struct function *function)
{
	return function->role == ROLE_COLD || function->role == ROLE_STUB ||
	       function_instance_continues(function, function->root);
}

static void tell_of_code(struct walk *walk, const struct callgraph_function *caller,
			 const GError *reason)
{
	if (caller->depth >= walk->request->depth || walk->has_told_of_code)
		return;
	walk->has_told_of_code = reason->domain != FAILURE;
	report_warning("cannot find the callees of %s: %s\n--also names them by hand", caller->name,
		       reason->message);
}

static bool add_callees(struct walk *walk, struct callgraph_function *caller, struct code code,
			GError **error)
{
	g_autoptr(GError) reason = NULL;
	g_autoptr(GArray) found = callees_of(walk->callees, code, &reason);

	if (!found)
		tell_of_code(walk, caller, reason);
	for (guint i = 0; found && i < found->len; i++) {
		struct code callee = g_array_index(found, struct code, i);

		if (!g_hash_table_add(caller->callees, callee.function) ||
		    (callee.function == caller->function && code.function != caller->function))
			continue;
		if (is_go_between(callee.function)) {
			g_ptr_array_add(caller->go_betweens, callee.function);
			if (!add_callees(walk, caller, callee, error))
				return false;
			continue;
		}
		if (caller->depth >= walk->request->depth)
			continue;

		g_autofree char *name = name_of(callee.function);
		g_autofree char *partner = fold_partner(callee.function, callee.function->symbol);
		struct function_instance instance = { callee.function, callee.function->root, name,
						      partner, .is_found_by_address = true };

		if (callee.target->binary->kind == BINARY_KERNEL &&
		    insn_is_listed(name, USED_BY_PROBES) &&
		    !g_hash_table_contains(walk->seen, callee.function))
			g_tree_replace(
				walk->left_out, g_strdup(name),
				g_strdup("the kernel's probes call it themselves; --also adds it"));
		else if (!add_function(walk, callee.target, &instance, caller->depth + 1, false,
				       error))
			return false;
	}
	return true;
}

/* `shown` has the functions whose calls can be in a tree. */
static bool finish_function(struct walk *walk, struct resolution *resolution, GHashTable *shown,
			    GError **error)
{
	struct callgraph_function *call = resolution->call;
	const struct query *query = walk->targets->query;
	bool is_called_anywhere = call->depth == 1 || call->is_extra;
	guint first = resolution->sites->len;

	if (!resolve_landings(resolution, query, is_called_anywhere ? NULL : shown, error) ||
	    !resolve_pair_returns(resolution, query, first, error))
		return false;
	for (guint i = 0; i < resolution->sites->len; i++) {
		struct resolved_site *resolved = resolution->sites->pdata[i];
		const struct site *site = resolved->site;
		struct function *target = site->role == SITE_DEPARTURE && site->jump_target
						  ? function_at(site->binary, site->jump_target)
						  : NULL;

		if (g_hash_table_contains(shown, target))
			resolved->successor = target;
		if (site->role == SITE_LANDING)
			g_hash_table_add(call->landings, GSIZE_TO_POINTER(site->landing));
	}
	return true;
}

static void join_c_to_go(const GPtrArray *resolutions)
{
	const struct callgraph_function *top = ((struct resolution *)resolutions->pdata[0])->call;
	bool has_c = false;

	for (guint i = 0; i < resolutions->len; i++)
		has_c |= !function_language(
				  ((struct resolution *)resolutions->pdata[i])->call->function)
				  ->moves_stacks;
	for (guint i = 0;
	     has_c && function_language(top->function)->moves_stacks && i < resolutions->len; i++)
		((struct resolution *)resolutions->pdata[i])->call->cgo_runtime =
			top->function->binary;
}

static bool finish_functions(struct walk *walk, GError **error)
{
	g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < walk->resolutions->len; i++) {
		const struct callgraph_function *call =
			((struct resolution *)walk->resolutions->pdata[i])->call;

		g_hash_table_add(shown, call->function);
		for (guint j = 0; j < call->go_betweens->len; j++)
			g_hash_table_add(shown, call->go_betweens->pdata[j]);
	}
	for (guint i = 0; i < walk->resolutions->len; i++)
		if (!finish_function(walk, walk->resolutions->pdata[i], shown, error))
			return false;
	join_c_to_go(walk->resolutions);
	return true;
}

static bool add_all(struct walk *walk, GError **error)
{
	const struct callgraph_request *request = walk->request;

	if (!add_named(walk, request->top->text, 1, error))
		return false;
	for (guint i = 0; request->also && i < request->also->len; i++)
		if (!add_named(walk, request->also->pdata[i], 2, error))
			return false;
	/* The list grows meanwhile, so this goes down level by level. */
	for (guint i = 0; i < walk->resolutions->len; i++) {
		const struct resolution *each = walk->resolutions->pdata[i];

		progress_update("finding callees", (double)i / walk->resolutions->len);
		if (!add_callees(walk, each->call,
				 (struct code){ each->located.target, each->call->function },
				 error))
			return false;
	}
	return finish_functions(walk, error);
}

bool callgraph_resolve(struct targets *targets, const struct callgraph_request *request,
		       GPtrArray *resolutions, GTree *left_out, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct walk walk = { targets, request,	 callees_new(targets), resolutions, left_out,
			     seen,    .sites = 0 };
	bool is_done = add_all(&walk, error);

	progress_end();
	callees_free(walk.callees);
	return is_done;
}
