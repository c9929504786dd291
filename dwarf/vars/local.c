#include "dwarf/vars/local.h"

#include "dwarf/code/liveness.h"
#include "dwarf/code/replay.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/expression.h"
#include "dwarf/vars/false_location.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/location.h"
#include "dwarf/vars/passing.h"

#define MAX_OPENING_BYTES 2048

/* NULL unless control goes from the entry to `address` when no branch is taken. */
static struct replay *replay_up_to(struct function *function, uint64_t address)
{
	g_autoptr(replay) replay = replay_new(function->binary);
	struct insn insn;
	uint64_t at = function->entry;

	if (address - at > MAX_OPENING_BYTES)
		return NULL;
	for (; at < address; at += insn.size) {
		if (!replay_step(replay, at, &insn))
			return NULL;
		if (insn.flow == FLOW_JUMP && insn.target > at)
			at = insn.target - insn.size;
		else if (insn.flow > FLOW_BRANCH)
			return NULL;
	}
	return at == address ? g_steal_pointer(&replay) : NULL;
}

/* `memory` goes by the registers at the entry. */
static bool is_passed_elsewhere(const struct site *site, Dwarf_Die *parameter,
				const struct value *memory)
{
	g_autoptr(value) passed = passing_is_described(site->function, parameter)
					  ? NULL
					  : passing_place(site->function, parameter);

	return passed && origin_of(passed, 0).base && !origin_of(passed, 0).is_in_memory &&
	       origin_of(memory, 0).is_in_memory;
}

/* Whether the code has begun to write a place in memory, or the caller has filled it. */
static bool is_filled(const struct site *site, Dwarf_Die *parameter, const struct replay *replay,
		      const struct value *place)
{
	g_autoptr(value) memory = value_load(replay_evaluate(replay, place->left), place->size);
	struct origin written;

	if (memory->kind != VALUE_LOAD)
		return false;
	if (passing_is_callers_memory(site->binary->machine, memory) &&
	    !is_passed_elsewhere(site, parameter, memory))
		return true;
	for (uint64_t at = 0; at < memory->size && at < MAX_OPENING_BYTES; at++)
		if (replay_first_write(replay, origin_of(memory, at), &written))
			return true;
	return !memory->size;
}

static bool has_changed(const struct value *node, const void *replay)
{
	g_autoptr(value) now = node->kind == VALUE_REGISTER ? replay_evaluate(replay, node) : NULL;

	return now && !value_equal(now, node);
}

static bool is_unchanged(const struct value *node, const void *replay)
{
	return node->kind == VALUE_REGISTER && !has_changed(node, replay);
}

/* One place for the whole function is true only once the code has filled it. */
static struct value *past_entry(const struct site *site, Dwarf_Die *parameter,
				struct value *described)
{
	struct function *function = site->function;
	g_autoptr(value) stored = described;
	bool is_in_prologue =
		function_is_unoptimised(function) && site->pc < frame_prologue_end(function);
	bool is_in_memory = stored->kind == VALUE_LOAD || stored->kind == VALUE_UNAVAILABLE;

	if (!location_is_fixed(parameter) ||
	    (!is_in_memory && !is_in_prologue && passing_is_described(function, parameter)))
		return g_steal_pointer(&stored);

	g_autoptr(replay) replay = replay_up_to(function, site->pc);

	if (!replay ? !is_in_prologue
	    : is_in_memory
		    ? stored->kind == VALUE_LOAD && is_filled(site, parameter, replay, stored)
		    : !is_in_prologue && !value_any(stored, is_unchanged, replay))
		return g_steal_pointer(&stored);

	g_autoptr(value) passed = replay ? passing_place(function, parameter) : NULL;

	if (passed && !value_any(passed, has_changed, replay))
		return g_steal_pointer(&passed);
	if (stored->type->unreadable || (stored->kind == VALUE_UNAVAILABLE && !is_in_prologue))
		return g_steal_pointer(&stored);
	return value_unavailable(is_in_memory ? "is on its way to its place on the stack here"
					      : "is on its way to its register here");
}

static struct value *at_entry(const struct site *site, Dwarf_Die *parameter,
			      struct value *described)
{
	g_autoptr(value) given = described;
	bool is_callers = passing_is_described(site->function, parameter);

	if (is_callers && !value_has_kind(given, VALUE_UNAVAILABLE))
		return g_steal_pointer(&given);

	struct value *passed = passing_place(site->function, parameter);

	if (passed || is_callers)
		return passed ?: g_steal_pointer(&given);
	return value_unavailable(
		"is not yet in the place that the debug info gives, and the calling "
		"convention does not tell where it is");
}

static struct value *parameter_value(const struct site *site, Dwarf_Die *parameter,
				     struct value *described)
{
	struct type *type = described->type;
	bool is_entry = site->pc == site->function->entry;

	if (passing_describes_pointer(site->function, parameter)) {
		g_autoptr(value) pointer = described;
		g_autoptr(value) passed = passing_place(site->function, parameter);

		if (is_entry || passed->kind == VALUE_UNAVAILABLE)
			return g_steal_pointer(&passed);
		if (pointer->kind != VALUE_LOAD || !location_is_fixed(parameter))
			return value_unavailable("is described by the place of its address");
		pointer = past_entry(site, parameter, g_steal_pointer(&pointer));
		return pointer->kind == VALUE_LOAD &&
				       value_base(pointer->left)->kind == VALUE_REGISTER
			       ? value_load(value_load(value_ref(pointer->left),
						       site->binary->machine->word_size),
					    type->size)
			       : value_ref(pointer);
	}
	return (is_entry ? at_entry : past_entry)(site, parameter, described);
}

/* AddressSanitizer copies parameters into a frame of its own, after what it calls the prologue. */
static bool has_unfilled_parameter(const struct site *site)
{
	g_autoptr(replay) replay = replay_up_to(site->function, site->pc);
	GArray *variables = scope_variables(site->function->root);

	for (guint i = 0; replay && i < variables->len; i++) {
		Dwarf_Die *each = &g_array_index(variables, Dwarf_Die, i);
		g_autoptr(value) stored = dwarf_tag(each) == DW_TAG_formal_parameter
						  ? expression_locate(site, each, 0)
						  : NULL;

		if (!stored || !stored->type->size ||
		    (stored->kind == VALUE_LOAD && is_filled(site, each, replay, stored)))
			continue;

		g_autoptr(value) passed =
			stored->kind == VALUE_REGISTER ? NULL : passing_place(site->function, each);

		/* Nothing is stored of an empty class. */
		if (passed && (stored->type->size > 1 || type_is_scalar(stored->type)))
			return true;
	}
	return false;
}

struct value *local_passed_register(const struct site *site, unsigned reg)
{
	g_autoptr(replay) replay = replay_up_to(site->function, site->pc);
	g_autoptr(value) passed = value_register(reg);

	if (replay && !has_changed(passed, replay))
		return g_steal_pointer(&passed);
	return value_unavailable("is at an address that the prologue has put away");
}

/* No variable has the address that a result is to be written to. */
static bool has_lost_result_address(const struct site *site)
{
	unsigned reg = site->binary->machine->result_address_register;
	g_autoptr(value) address = reg && liveness_at_entry(site->function, reg) == USE_SURE
					   ? local_passed_register(site, reg)
					   : NULL;

	return address && address->kind == VALUE_UNAVAILABLE;
}

void local_skip_prologue(struct site *site)
{
	struct site moved = *site;

	if (frame_skip_prologue(&moved) && !has_unfilled_parameter(&moved) &&
	    !has_lost_result_address(&moved))
		*site = moved;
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
	bool is_own_parameter = dwarf_tag(variable) == DW_TAG_formal_parameter &&
				instance == site->function->root &&
				!site_role_is_return(site->role) &&
				!function_language(site->function)->has_own_compiler;

	if (fault) {
		value_unref(value);
		return value_typed(value_unavailable("%s", fault), type);
	}
	if (is_own_parameter)
		return value_typed(parameter_value(site, variable, value), type);
	/* After a tail call, nothing says at which place in its function a variable was last seen.
	 */
	if (value->kind != VALUE_UNAVAILABLE && !value_has_kind(value, VALUE_REGISTER) &&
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
