#include "dwarf/vars/result.h"

#include "dwarf/arch/abi.h"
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

static struct type *result_type(const struct site *site)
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

struct caller {
	const struct cfg *code;
	bool has_result; /* so that returning passes the register on */
};

static enum visit find_use(guint position, guint from G_GNUC_UNUSED, void *data)
{
	const struct caller *caller = data;
	const struct insn *insn = cfg_insn(caller->code, position);

	if (insn->reads_result || (insn->flow == FLOW_RETURN && caller->has_result))
		return VISIT_FINISH;
	return insn->flow == FLOW_CALL || (insn->written != ALL_REGISTERS && insn->written & 1)
		       ? VISIT_TURN_BACK
		       : VISIT_GO_ON;
}

static bool uses_result(struct binary *binary, uint64_t call)
{
	struct function *function = function_at(binary, call);
	struct cfg *code = function ? function_cfg(function) : NULL;
	int position = code ? cfg_find(code, call) : -1;

	if (position < 0)
		return false;

	struct caller caller = {
		code, !function->root || dietype_of(binary, &function->root->die)->kind != TYPE_VOID
	};

	return cfg_insn(code, position)->flow == FLOW_JUMP
		       ? caller.has_result
		       : cfg_walk(code, position, FORWARD, find_use, &caller);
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

	if (!is_suspect || !binary->file || !binary->machine->branch_target)
		return false;

	const struct section *section = elffile_section_at(binary_layout(binary), function->entry);

	if (!section || !sets_result(function))
		return true;

	uint64_t start = section->header.sh_addr;
	struct bytes text = binary_bytes_at(binary, start);
	bool has_caller = false;

	for (size_t at = 0; at < text.size; at++) {
		struct bytes code = { text.data + at, text.size - at };

		if (binary->machine->branch_target(code, start + at) != function->entry)
			continue;
		if (uses_result(binary, start + at))
			return false;
		has_caller = true;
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
