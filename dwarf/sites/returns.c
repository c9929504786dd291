#include "dwarf/sites/returns.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/types/dietype.h"

#include <fnmatch.h>

#define MAX_CALLEES_FOLLOWED 64

static bool import_cannot_throw(const char *symbol)
{
	static const char *const patterns[] = {
		"_Zd[la]Pv*",	    "free",    "malloc",
		"calloc",	    "realloc", "mem[cms][pmoeh]*",
		"strn?len",	    "strlen",  "strcmp",
		"strncmp",	    "strchr",  "pthread_mutex_*lock",
		"__stack_chk_fail", "abort",   "__assert_fail",
		"__errno_location",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
		if (fnmatch(patterns[i], symbol, 0) == 0)
			return true;
	return false;
}

static bool may_throw(struct function *function, GHashTable *seen);

static bool callee_may_throw(struct binary *binary, const struct insn *call, GHashTable *seen)
{
	const char *import = linkage_callee(binary, call);

	if (import)
		return !import_cannot_throw(import);

	uint64_t target = linkage_target(binary, call);
	struct function *callee = target ? function_at(binary, target) : NULL;

	return !callee || may_throw(callee, seen);
}

static bool may_throw(struct function *function, GHashTable *seen)
{
	if (!g_hash_table_add(seen, function))
		return false;

	struct cfg *code =
		g_hash_table_size(seen) <= MAX_CALLEES_FOLLOWED ? function_cfg(function) : NULL;

	for (guint i = 0; code && i < cfg_count(code); i++)
		if ((cfg_insn(code, i)->flow == FLOW_CALL || cfg_leaves(code, i)) &&
		    callee_may_throw(function->binary, cfg_insn(code, i), seen))
			return true;
	return !code;
}

static bool takes_callback(struct function *function)
{
	if (!function->root)
		return false;

	Dwarf_Die origin = die_origin(&function->root->die);

	die_for_each_child(child, &origin)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    type_target(dietype_of(function->binary, &child))->kind == TYPE_FUNCTION)
			return true;
	return false;
}

static bool is_library(const struct binary *binary)
{
	return g_strrstr(binary->path, ".so");
}

/* These keep their return address to come back to later, or go by it to find their caller. */
static bool uses_return_address(const struct function *function)
{
	static const char *const names[] = { "setjmp",	   "sigsetjmp",	 "sigjmp_save", "vfork",
					     "libc_vfork", "getcontext", "swapcontext", "dlopen",
					     "dlmopen",	   "dlsym",	 "dlvsym",	NULL };
	const char *name = function->symbol ? function->symbol->name : "";

	return g_strv_contains(names, name + strspn(name, "_"));
}

static void *find_exception_support(struct binary *binary)
{
	static const char *const signs[] = { "__gxx_personality_v0", "__cxa_throw",
					     "rust_eh_personality", NULL };
	static const char *const stack_switches[] = { "swapcontext", "setcontext", "jump_fcontext",
						      NULL };
	size_t count;
	const struct symbol *all = symtab_all(binary_symtab(binary), &count);
	bool found = false;

	for (size_t i = 0; i < count && !found; i++)
		found = g_strv_contains(signs, all[i].name) ||
			(g_strv_contains(stack_switches, all[i].name) &&
			 (all[i].kind == SYMBOL_IMPORTED || !is_library(binary)));
	return g_memdup2(&found, sizeof(found));
}

/* C code is unwound or switched away from when its binary does such things, or it calls back. */
static bool can_meet_exceptions(struct function *function)
{
	struct binary *binary = function->binary;

	return function_language(function)->has_exceptions ||
	       *(bool *)binary_part(binary, find_exception_support, g_free) ||
	       (is_library(binary) && takes_callback(function));
}

bool returns_can_hijack(struct function *function)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	if (function->binary->kind != BINARY_USER)
		return true;
	return !function_language(function)->moves_stacks && !uses_return_address(function) &&
	       !entry_sites_is_loop_head(function) &&
	       !(can_meet_exceptions(function) && may_throw(function, seen));
}

static bool add_site(const struct function_instance *copy, struct function *function,
		     enum site_role role, uint64_t pc, GPtrArray *sites, GError **error)
{
	struct site *site = site_new(function, function->root, role, pc);

	site->name = g_strdup(copy->name);
	g_ptr_array_add(sites, site);
	return placement_settle(site, error);
}

static bool refuse_tail_call(const struct function_instance *copy, const struct insn *jump,
			     GError **error)
{
	struct binary *binary = copy->function->binary;
	struct function *callee = jump->target ? function_at(binary, jump->target) : NULL;
	const char *import = linkage_callee(binary, jump);
	g_autofree char *name = import	 ? demangle_name(import, false)
				: callee ? function_name(callee)
					 : NULL;
	g_autofree char *label = site_label(&(struct site){
		.binary = binary, .function = copy->function, .address = jump->address });

	return fail(error,
		    "the return of '%s' cannot be probed safely: it ends in a tail call to %s, "
		    "and a return probe kills a program that unwinds through it\n"
		    "probe the return of that function, or the tail call itself at %s",
		    copy->name, name ?: "another function", label);
}

/* At a tail call the stack is as it was at the entry, so the kernel's return probe works there. */
static bool add_tail_call(const struct function_instance *copy, const struct insn *jump,
			  GPtrArray *sites, GError **error)
{
	struct function *function = copy->function;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	if (jump->flow == FLOW_BRANCH || uses_return_address(function) ||
	    function_language(function)->moves_stacks ||
	    (can_meet_exceptions(function) && callee_may_throw(function->binary, jump, seen)))
		return refuse_tail_call(copy, jump, error);
	return add_site(copy, function, SITE_RETURN, jump->address, sites, error);
}

bool returns_add_sites(const struct function_instance *copy, bool hijack, GPtrArray *sites,
		       GError **error)
{
	struct function *function = copy->function;

	if (hijack)
		return add_site(copy, function, SITE_RETURN, function->entry, sites, error);

	const struct machine *machine = function->binary->machine;
	struct cfg *code = machine->finds_all_returns ? function_cfg(function) : NULL;

	if (!code)
		return fail(error,
			    "the return of '%s' cannot be probed safely: its return instructions "
			    "cannot be found, and the kernel's return probe could kill the program",
			    copy->name);
	for (guint i = 0; i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (insn->flow == FLOW_RETURN &&
		    !add_site(copy, function, SITE_EXIT, insn->address, sites, error))
			return false;
		if (cfg_leaves(code, i) && !add_tail_call(copy, insn, sites, error))
			return false;
	}
	return true;
}
