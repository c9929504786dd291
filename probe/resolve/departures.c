#include "probe/resolve/departures.h"

#include "dwarf/code/decode.h"
#include "dwarf/code/exits.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/returns.h"

static bool never_comes_back(const struct exit *exit)
{
	g_auto(continuation) continuation = { 0 };

	exits_follow(exit, &continuation);
	return exits_ends_no_call(&continuation) && !continuation.rejoins;
}

static bool add_exit(GPtrArray *sites, const struct exit *exit, const char *name)
{
	if (exit->kind != EXIT_RETURN && never_comes_back(exit))
		return true;
	if (exit->kind == EXIT_OTHER)
		return false;

	struct site *site =
		site_new(exit->function, exit->function->root, SITE_EXIT, exit->insn->address);

	site->name = g_strdup(name);
	g_ptr_array_add(sites, site);
	return placement_settle(site, NULL) && site->address == exit->insn->address;
}

GPtrArray *departures_of(const struct function_instance *instance, bool force, GPtrArray *notes)
{
	struct function *function = instance->function;
	g_autoptr(GPtrArray) copies = g_ptr_array_new(), sites = site_array();

	g_ptr_array_add(copies, (void *)instance);
	if (function->binary->kind != BINARY_USER || !fold_check(copies, force, notes, NULL) ||
	    entry_sites_is_loop_head(function) ||
	    !(function_language(function)->moves_stacks ||
	      returns_has_return_address(function->binary, function, function->entry)))
		return NULL;

	g_autoptr(GArray) exits = exits_of(function);

	for (guint i = 0; exits && i < exits->len; i++)
		if (!add_exit(sites, &g_array_index(exits, struct exit, i), instance->name))
			return NULL;
	return exits ? g_steal_pointer(&sites) : NULL;
}

bool departures_is_jump(const struct site *site)
{
	struct insn insn;

	return decode_one(site->binary, site->address, &insn) && insn.flow != FLOW_RETURN;
}
