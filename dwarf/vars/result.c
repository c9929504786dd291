#include "dwarf/vars/result.h"

#include "dwarf/arch/abi.h"
#include "dwarf/code/callers.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/btf.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_values.h"

#include <string.h>

/* Go describes results as parameters. */
static struct type *first_go_result(struct binary *binary, Dwarf_Die *function)
{
	Dwarf_Die origin = die_origin(function);

	for (int pass = 0; pass < 2; pass++)
		die_for_each_child(child, pass ? &origin : function)
			if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
			    die_flag(&child, DW_AT_variable_parameter))
				return dietype_of(binary, &child);
	return dietype_of(binary, function);
}

struct type *result_type(const struct site *site)
{
	struct binary *binary = site->binary;
	struct scope *root = site->function->root;

	if (!root || binary_has_only_go_table(binary, NULL)) {
		g_auto(prototype) prototype = { 0 };

		return binary->btf_path &&
				       btf_prototype(site->function, site->name, &prototype, NULL)
			       ? prototype.result
			       : NULL;
	}
	if (function_language(site->function)->has_result_parameters)
		return first_go_result(binary, &root->die);

	struct type *type = dietype_of(binary, &root->die);
	bool is_assembly = !dwarf_hasattr_integrate(&root->die, DW_AT_decl_line) &&
			   !dwarf_hasattr_integrate(&root->die, DW_AT_artificial);

	return is_assembly || (type->kind == TYPE_OTHER && !type->size) ? NULL : type;
}

struct use {
	const struct cfg *code;
	bool has_result; /* so that returning passes the register on */
};

static enum visit find_use(guint position, guint from G_GNUC_UNUSED, void *data)
{
	const struct use *use = data;
	const struct insn *insn = cfg_insn(use->code, position);

	if (insn->reads_result || (insn->flow == FLOW_RETURN && use->has_result))
		return VISIT_FINISH;
	return insn->flow == FLOW_CALL || (insn->written != ALL_REGISTERS && insn->written & 1)
		       ? VISIT_TURN_BACK
		       : VISIT_GO_ON;
}

static bool uses_result(struct caller caller)
{
	struct function *function = caller.function;
	struct cfg *code = function_cfg(function);
	struct use use = { code, !function->root ||
					 dietype_of(function->binary, &function->root->die)->kind !=
						 TYPE_VOID };

	if (cfg_insn(code, caller.position)->flow != FLOW_CALL)
		return use.has_result;
	return cfg_walk(code, caller.position, FORWARD, find_use, &use);
}

static bool sets_result(struct function *function)
{
	struct cfg *code = function_cfg(function);

	for (guint i = 0; code && i < cfg_count(code); i++)
		if (cfg_leaves(code, i) ||
		    (cfg_insn(code, i)->written & 1 && cfg_insn(code, i)->flow != FLOW_RETURN))
			return true;
	return !code;
}

/* LLVM changes the signatures of such functions without renaming them. */
static bool is_llvm_internal(struct function *function)
{
	return function->root && !(function->symbol && function->symbol->is_global) &&
	       !die_is_from_gcc(&function->root->die) &&
	       !function_language(function)->has_own_compiler && !function_is_unoptimised(function);
}

/* Compilers drop the result of a clone that no caller uses, and the debug info does not say so. */
static bool result_is_dropped(struct function *function)
{
	struct binary *binary = function->binary;
	bool is_suspect = function->role == ROLE_CLONE || is_llvm_internal(function);

	if (!is_suspect || !binary->file || !binary->machine->finds_result_reads)
		return false;
	if (!sets_result(function))
		return true;

	g_autoptr(GArray) candidates = callers_candidates(function);
	bool has_caller = false;
	struct caller caller;

	for (guint i = 0; i < candidates->len; i++) {
		uint64_t address = g_array_index(candidates, uint64_t, i);
		bool is_confirmed = callers_confirm(function, address, &caller);

		/* A loop may start at the entry. */
		if (is_confirmed && caller.function == function &&
		    cfg_insn(function_cfg(function), caller.position)->flow != FLOW_CALL)
			continue;
		if (is_confirmed && uses_result(caller))
			return false;
		/* Code that cannot be decoded may be a caller, and is not known to use it. */
		has_caller |= is_confirmed || (function_at(binary, address) &&
					       !function_cfg(function_at(binary, address)));
	}
	return has_caller;
}

struct value *result_of(const struct site *site)
{
	const struct machine *machine = site->binary->machine;
	struct function *function = site->function;
	struct type *type = result_type(site) ?: type_integer(machine->word_size, false);
	const struct language *language = function_language(function);

	if (language->has_result_parameters &&
	    (machine->word_size < 8 || function->role == ROLE_STUB ||
	     (function->root && machine->go.integers.size &&
	      !go_values_follows_convention(function))))
		return value_typed(value_unavailable("is returned on the stack"), type);

	g_autoptr(GPtrArray) results = go_values_results(site, NULL);

	if (results && results->len)
		return value_ref(((struct variable *)results->pdata[0])->value);
	if (result_is_dropped(function))
		return value_typed(
			value_unavailable(
				"is optimised out: no caller uses it, so the function need not compute it"),
			type);
	/* Go and Rust lay larger results out in ways of their own. */
	if (!language->follows_c_convention &&
	    (type->kind == TYPE_STRUCT || type->kind == TYPE_OTHER))
		return value_typed(
			value_unavailable(
				"is an object whose place the debug info does not give; "
				"name the registers that hold it: on x86-64 %%ax and %%dx, in Go %%ax, %%bx and %%cx"),
			type);
	return access_whole(machine, abi_result(machine, type), type);
}
