#include "dwarf/vars/local.h"

#include "dwarf/arch/abi.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/expression.h"
#include "dwarf/vars/false_location.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/location.h"

#define MAX_OPENING_INSNS 256

static bool is_register(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_REGISTER;
}

/* Whether `value`, as seen at the function's entry, lies in stack that the caller has filled. */
static bool is_callers(const struct machine *machine, const struct value *value)
{
	if (value->kind != VALUE_LOAD)
		return false;

	const struct value *address = value->left;
	bool has_offset = address->kind == VALUE_OPERATION && address->operation == OP_ADD &&
			  address->right->kind == VALUE_CONSTANT;
	const struct value *base = has_offset ? address->left : address;

	return !machine->has_parameter_save_area && base->kind == VALUE_REGISTER &&
	       base->number == machine->stack_pointer &&
	       (int64_t)(has_offset ? address->right->number : 0) >=
		       (int64_t)machine->entry_cfa_offset;
}

static bool follows_c_convention(struct function *function)
{
	Dwarf_Die *die = &function->root->die;

	return function->role == ROLE_FUNCTION && die_language(die)->follows_c_convention &&
	       die_number(die, DW_AT_calling_convention) <= DW_CC_normal &&
	       (die_is_from_gcc(die) || die_flag(die, DW_AT_external) ||
		function_is_unoptimised(function));
}

static struct value *as_passed(const struct site *site, Dwarf_Die *parameter)
{
	struct binary *binary = site->binary;
	Dwarf_Die *function = &site->function->root->die;
	Dwarf_Die origin = die_origin(function);
	g_autoptr(GPtrArray) types = g_ptr_array_new();

	/* A C++ constructor's variants have other parameters than their common origin. */
	die_for_each_child(child,
			   die_language(function)->has_constructor_variants ? function : &origin) {
		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack ||
		    !follows_c_convention(site->function))
			break;
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		g_ptr_array_add(types, dietype_of(binary, &child));
		if (die_origin(&child).addr == die_origin(parameter).addr)
			return access_whole(
				binary->machine,
				abi_parameter(binary->machine,
					      &(struct signature){
						      dietype_of(binary, function),
						      (struct type *const *)types->pdata,
						      types->len, binary->kind != BINARY_USER }),
				dietype_of(binary, parameter));
	}
	return value_unavailable("is not yet in the place that the debug info gives");
}

enum progress {
	UNTOUCHED, /* it is still where it was passed */
	IN_TRANSIT,
	STORED,
};

/* Follows the straight code from the entry to the site. Beyond that, compilers have stored it. */
static enum progress progress_of(const struct site *site, const struct value *passed)
{
	struct cfg *code = site->pc == site->function->entry ? NULL : function_cfg(site->function);
	int first = code ? cfg_find(code, site->function->entry) : -1;
	uint32_t reg =
		passed->kind == VALUE_REGISTER && passed->number < 32 ? 1U << passed->number : 0;
	bool is_intact = reg;

	if (site->pc == site->function->entry)
		return UNTOUCHED;
	for (int i = first; i >= 0 && i < first + MAX_OPENING_INSNS && i + 1 < (int)cfg_count(code);
	     i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (insn->address == site->pc)
			return is_intact ? UNTOUCHED : IN_TRANSIT;
		if (is_intact && insn->stored & reg)
			return STORED;
		if (!cfg_only_falls_into(code, i + 1) ||
		    (insn->flow == FLOW_CALL &&
		     (site->binary->kind == BINARY_USER || i > first + 1)))
			break;
		is_intact = is_intact && (insn->flow == FLOW_CALL || !(insn->written & reg));
	}
	return STORED;
}

static struct value *parameter_value(const struct site *site, Dwarf_Die *parameter,
				     struct value *described)
{
	g_autoptr(value) stored = described;
	bool is_unoptimised = function_is_unoptimised(site->function);
	struct site entry = *site;

	if (is_unoptimised ? site->pc >= frame_prologue_end(site->function) &&
				     site->pc != site->function->entry
			   : stored->kind != VALUE_LOAD && stored->kind != VALUE_UNAVAILABLE)
		return g_steal_pointer(&stored);
	entry.address = entry.pc = site->function->entry;

	g_autoptr(value) at_entry = expression_locate(&entry, parameter, 0);

	/* What is passed by reference is described through the register that holds its address. */
	if (is_callers(site->binary->machine, at_entry) ||
	    (!is_unoptimised && at_entry->kind == VALUE_LOAD &&
	     at_entry->left->kind == VALUE_REGISTER &&
	     at_entry->left->number != site->binary->machine->stack_pointer))
		return g_steal_pointer(&stored);

	g_autoptr(value) passed = as_passed(&entry, parameter);
	enum progress progress = progress_of(site, passed);

	if (progress == STORED && !is_unoptimised)
		return g_steal_pointer(&stored);
	if (progress == UNTOUCHED)
		return g_steal_pointer(&passed);
	return value_unavailable("is on its way to its place on the stack here");
}

/* The stores that fill an inlined copy's parameter may be put off until the first call. */
static bool stores_follow(const struct site *site)
{
	struct cfg *code = function_cfg(site->function);

	for (int i = code ? cfg_find(code, site->pc) : -1;
	     i >= 0 && i < (int)cfg_count(code) && cfg_insn(code, i)->flow == FLOW_NEXT; i++)
		if (cfg_insn(code, i)->writes_memory)
			return true;
	return false;
}

struct value *local_value(const struct site *site, Dwarf_Die *variable)
{
	struct value *value = expression_locate(site, variable, 0);
	struct type *type = value->type;
	struct scope *instance = scope_instance(site->scope);
	const char *fault = false_location_reason(site, variable, value);

	if (fault) {
		value_unref(value);
		return value_typed(value_unavailable("%s", fault), type);
	}
	/* After a tail call, nothing says at which place in its function a variable was last seen.
	 */
	if (value->kind != VALUE_UNAVAILABLE && !value_any(value, is_register, NULL) &&
	    (!site_role_is_of_tail_call(site->role) || location_is_fixed(variable)))
		return value;
	if (site_role_is_return(site->role)) {
		value_unref(value);
		return value_typed(
			value_unavailable(
				die_flag(variable, DW_AT_variable_parameter)
					? "is a result: the first is $retval, and on x86-64 the next are in %%bx and %%cx"
					: "is gone when the function returns; --trace keeps a parameter that you name"),
			type);
	}
	if (!location_is_fixed(variable) || function_language(site->function)->has_own_compiler)
		return value;
	if (dwarf_tag(variable) == DW_TAG_formal_parameter && instance == site->function->root)
		return value_typed(parameter_value(site, variable, value), type);
	if (dwarf_tag(variable) == DW_TAG_formal_parameter && value->kind == VALUE_LOAD &&
	    site->role == SITE_INLINED && !function_is_unoptimised(site->function) &&
	    stores_follow(site)) {
		value_unref(value);
		return value_typed(
			value_unavailable("may not have been stored yet; probe a later line"),
			type);
	}
	/* One location is promised only for the code of its scope. */
	if (instance->kind == SCOPE_INLINED && value->kind != VALUE_LOAD &&
	    site->pc != instance->entry && !scope_holds(instance, site->pc) &&
	    !scope_holds(instance, site->pc - 1)) {
		value_unref(value);
		return value_typed(value_unavailable("is optimised out here"), type);
	}
	return value;
}
