#include "dwarf/vars/result.h"

#include "dwarf/arch/abi.h"
#include "dwarf/binary/linkage.h"
#include "dwarf/code/liveness.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/btf.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_values.h"
#include "dwarf/vars/local.h"
#include "dwarf/vars/passed.h"
#include "dwarf/vars/passing.h"

/* Of the callers of callers. Past so many, a result is taken to be used. */
#define MAX_ASKED 64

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

/* With -g1 no function has a type. In C any other has at least a prototype, or else its unit a
 * type. */
static bool describes_types(Dwarf_Die *function)
{
	Dwarf_Die origin = die_origin(function), unit;

	if (die_flag(function, DW_AT_prototyped) || !dwarf_diecu(&origin, &unit, NULL, NULL))
		return true;
	die_for_each_child(child, &origin)
		if (dwarf_hasattr(&child, DW_AT_type))
			return true;
	die_for_each_child(child, &unit)
		if (dwarf_hasattr(&child, DW_AT_type) || dwarf_hasattr(&child, DW_AT_byte_size) ||
		    dwarf_tag(&child) == DW_TAG_imported_unit)
			return true;
	return false;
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

	if (type->kind == TYPE_VOID && !describes_types(&root->die))
		return NULL;
	return is_assembly || (type->kind == TYPE_OTHER && !type->size) ? NULL : type;
}

static bool may_be_changed(struct function *function)
{
	return function->role == ROLE_CLONE || passing_is_llvm_internal(function);
}

static bool may_return_in(struct function *function, unsigned reg)
{
	struct type *type =
		function->root ? dietype_of(function->binary, &function->root->die) : NULL;

	if (machine_vector(function->binary->machine, reg) >= 0)
		return type && (type->kind == TYPE_FLOAT || type_has_members(type));
	return !type || type->kind != TYPE_VOID;
}

static enum use find_use(struct function *function, unsigned reg, GHashTable *asked);

/* A caller whose own result may have been dropped hands it on only if one of its callers uses that.
 */
static enum use use_after(struct caller call, unsigned reg, GHashTable *asked)
{
	struct function *caller = call.function;
	bool has_result = may_return_in(caller, reg);
	enum use use = liveness_after(call, reg, has_result);

	if (use == USE_NONE || !has_result || !may_be_changed(caller) ||
	    g_hash_table_size(asked) == MAX_ASKED)
		return use;

	enum use own = liveness_after(call, reg, false);

	return own < use && !g_hash_table_contains(asked, caller) &&
			       find_use(caller, reg, asked) != USE_NONE
		       ? use
		       : own;
}

static enum use find_use(struct function *function, unsigned reg, GHashTable *asked)
{
	struct binary *binary = function->binary;
	g_autoptr(GArray) candidates = callers_candidates(function);
	enum use use = USE_NONE;
	bool has_caller = false;
	struct caller caller;

	g_hash_table_add(asked, function);
	for (guint i = 0; i < candidates->len && use != USE_SURE; i++) {
		uint64_t address = g_array_index(candidates, uint64_t, i);

		if (!callers_confirm(function, address, &caller)) {
			/* Code that cannot be decoded may be a caller, and is not known to use it.
			 */
			has_caller |= function_at(binary, address) &&
				      !function_cfg(function_at(binary, address));
			continue;
		}
		/* A loop may start at the entry. */
		if (caller.function == function &&
		    cfg_insn(function_cfg(function), caller.position)->flow != FLOW_CALL)
			continue;

		enum use own = use_after(caller, reg, asked);

		use = MAX(use, own);
		has_caller |= caller.function != function;
	}
	return has_caller ? use : MAX(use, USE_POSSIBLE);
}

/* The strongest use that a direct caller makes of the register. With no such caller, it is
 * possible. */
static enum use use_by_callers(struct function *function, unsigned reg)
{
	g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);

	return find_use(function, reg, asked);
}

static bool can_be_checked(const struct function *function)
{
	return function->binary->file && function->binary->machine->finds_reads;
}

/* A parameter may be returned in the register that it came in. */
static bool may_hold_result(struct function *function, unsigned reg)
{
	return liveness_may_set(function, reg) ||
	       machine_is_argument(function->binary->machine, reg);
}

/*
 * Compilers drop what no caller uses of the result of a local function, and the debug info does not
 * say so. What is left then moves up to the first register.
 */
static bool is_dropped(struct function *function, const struct value *place)
{
	const struct machine *machine = function->binary->machine;
	const unsigned first = machine->first_float_register;
	const unsigned registers[] = { machine->return_register,
				       machine->second_return_register,
				       first,
				       first + 1,
				       first + 2,
				       first + 3 };

	for (size_t i = 0;
	     can_be_checked(function) && may_be_changed(function) && i < G_N_ELEMENTS(registers);
	     i++)
		if ((i < 2 || first) && value_has_register(place, registers[i]) &&
		    (!may_hold_result(function, registers[i]) ||
		     use_by_callers(function, registers[i]) == USE_NONE))
			return true;
	return false;
}

/* Whether the code returns an object in the registers of `place`, and in no others. */
static bool bears_out_registers(struct function *function, const struct value *place)
{
	const struct machine *machine = function->binary->machine;
	unsigned second = machine->second_return_register;
	unsigned address = machine->result_address_register;

	if (passing_is_contradicted(function))
		return false;
	if ((address || !passing_has_parameters(function)) &&
	    liveness_at_entry(function, address ?: machine->arguments[0]) == USE_SURE)
		return false;
	if (!value_has_register(place, second))
		return use_by_callers(function, second) != USE_SURE;

	enum use use = use_by_callers(function, second);
	g_autoptr(GArray) callers = callers_candidates(function);

	/* That it is left in place for the next call shows nothing, so the function must set it. */
	if (use == USE_POSSIBLE)
		return liveness_is_set_at_returns(function, second,
						  !callers->len || !may_be_changed(function));
	return use == USE_SURE && may_hold_result(function, second);
}

/* LLVM has a local function not hand the address back, and on aarch64 none does. */
static struct value *in_memory(const struct site *site, struct value *place, bool is_certain)
{
	struct function *function = site->function;
	const struct machine *machine = site->binary->machine;
	unsigned given = machine->result_address_register ?: machine->arguments[0];
	g_autoptr(value) handed_back = place;

	if ((!is_certain || may_be_changed(function)) &&
	    (passing_takes_register(function, given) ||
	     liveness_at_entry(function, given) == USE_NONE))
		return NULL;
	if (!machine->result_address_register && !may_be_changed(function))
		return g_steal_pointer(&handed_back);
	if (!site->entry)
		return passed_obstacle(site);

	return value_load(
		frame_keep(site, local_passed_register(site->entry, given), machine->word_size),
		handed_back->size);
}

static struct value *by_convention(const struct site *site, struct type *type)
{
	struct function *function = site->function;
	const struct machine *machine = site->binary->machine;
	const struct language *language = function_language(function);
	bool is_certain = language->follows_c_convention || !type_has_members(type);
	g_autoptr(value) place = NULL;

	if (is_certain && (type->kind != TYPE_ARRAY || !language->place_result))
		place = abi_result(machine, type);
	else if (language->place_result && can_be_checked(function) &&
		 function->role == ROLE_FUNCTION)
		place = language->place_result(machine, type, die_producer(&function->root->die));
	if (!place)
		return NULL;
	if (place->kind == VALUE_LOAD)
		return in_memory(site, g_steal_pointer(&place), language->follows_c_convention);
	if (is_dropped(function, place))
		return value_unavailable(
			"is optimised out: no caller uses it, so the function need not compute it");
	if (is_certain || bears_out_registers(function, place))
		return g_steal_pointer(&place);
	return value_unavailable(
		"is not returned as its type would have it, as when the optimiser has dropped a part that is constant or unused");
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

	struct value *place = by_convention(site, type);

	if (place)
		return access_whole(machine, place, type);
	return value_typed(
		value_unavailable(
			"is an object whose place the debug info does not give; "
			"name the registers that hold it: on x86-64 %%ax and %%dx, in Go %%ax, %%bx and %%cx"),
		type);
}

struct value *result_foreseen(const struct site *site)
{
	static const char *const callees[] = { "memset", "memcpy", "memmove", "strcpy", "strncpy" };
	const struct machine *machine = site->binary->machine;
	struct insn jump;

	if (site->role != SITE_DEPARTURE || !machine->argument_count ||
	    !decode_one(site->binary, site->pc, &jump))
		return NULL;

	struct type *type = result_type(site) ?: type_integer(machine->word_size, false);

	for (size_t i = 0; i < G_N_ELEMENTS(callees) && type_is_scalar(type); i++)
		if (type->size == machine->word_size &&
		    linkage_leads_to(site->binary, &jump, callees[i]))
			return value_typed(value_register(machine->arguments[0]), type);
	return NULL;
}
