#include "dwarf/vars/passing.h"

#include "dwarf/arch/abi.h"
#include "dwarf/code/liveness.h"
#include "dwarf/code/replay.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/expression.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/location.h"

#define MAX_INSNS 256
#define MAX_BYTES 64

enum verdict {
	VERDICT_NONE,
	VERDICT_AGREES,
	VERDICT_ONLY_POINTER, /* see passing_describes_pointer() */
	VERDICT_DIFFERS,
};

struct parameter {
	Dwarf_Die die; /* the function's own; if it has none, its origin's */
	struct type *type;
	struct value *by_convention; /* may be NULL */
	struct value *by_code; /* its first bytes; may be NULL */
	enum verdict verdict;
	bool is_described; /* see passing_is_described() */
};

struct passing {
	GArray *parameters;
	bool is_contradicted;
};

/* The code from the entry on, with the registers as they were once the frame was made. */
struct opening {
	struct function *function;
	struct replay *whole, *in_body;
	uint64_t body;
};

bool passing_is_llvm_internal(struct function *function)
{
	return function->root && !(function->symbol && function->symbol->is_global) &&
	       !die_is_from_gcc(&function->root->die) &&
	       !function_language(function)->has_own_compiler && !function_is_unoptimised(function);
}

static bool may_pass_arguments(const struct machine *machine, uint64_t reg)
{
	if (machine->first_float_register)
		return machine_is_argument(machine, reg);
	/* Those after the general ones are for floats. */
	if (reg >= 32)
		return true;
	if (!machine->argument_count)
		return reg != machine->stack_pointer && !(machine->preserved_registers & 1U << reg);
	return machine_is_argument(machine, reg);
}

static bool is_callers(const struct machine *machine, const struct value *location, bool is_fixed)
{
	const struct value *base = location->kind == VALUE_LOAD ? value_base(location->left) : NULL;

	for (guint i = 0; location->kind == VALUE_PIECES && i < location->pieces->len; i++)
		if (!is_callers(machine, g_array_index(location->pieces, struct piece, i).value,
				is_fixed))
			return false;
	if (location->kind == VALUE_REGISTER)
		return !is_fixed || may_pass_arguments(machine, location->number);
	if (base && base->kind == VALUE_REGISTER && base->number == machine->stack_pointer)
		return !machine->has_parameter_save_area &&
		       value_offset(location->left) >= machine->entry_cfa_offset;
	return location->kind == VALUE_IMPLICIT_POINTER || !location->left ||
	       is_callers(machine, base ?: location->left, is_fixed);
}

bool passing_is_callers_memory(const struct machine *machine, const struct value *memory)
{
	return !value_has_kind(memory, VALUE_INPUT) && is_callers(machine, memory, true);
}

static struct opening open_function(struct function *function)
{
	struct opening opening = { function, replay_new(function->binary),
				   .body = function->entry };
	struct insn insn = { 0 };

	for (uint64_t at = function->entry, steps = 0;
	     steps < MAX_INSNS && function_holds(function, at); steps++) {
		if (!decode_one(function->binary, at, &insn))
			break;
		/* An early call may only be one that readies the frame. */
		if (!opening.in_body && insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH &&
		    (insn.flow != FLOW_CALL || at >= frame_prologue_end(function)))
			opening = (struct opening){ function, opening.whole,
						    replay_copy(opening.whole), at };
		if (!replay_step(opening.whole, at, &insn) || insn.flow > FLOW_BRANCH)
			break;
		at += insn.size;
	}
	return opening;
}

static struct value *located_at(struct function *function, Dwarf_Die *parameter, uint64_t pc)
{
	struct site site = { function->binary, function,      function->root,
			     SITE_OFFSET,      .address = pc, .pc = pc };

	return expression_locate(&site, parameter, 0);
}

/* Takes over `value`. */
static bool is_from_callers(const struct machine *machine, struct value *value)
{
	g_autoptr(value) own = value;

	return passing_is_callers_memory(machine, own);
}

/* Where a byte of `location`, which is as the body has it, was at the entry. NULL if that is not
 * seen. */
static struct value *trace_byte(const struct opening *opening, const struct value *location,
				uint64_t byte)
{
	struct origin there = origin_of(location, byte);
	g_autoptr(value) base = there.base ? replay_evaluate(opening->in_body, there.base) : NULL;
	g_autoptr(value) memory = base && there.is_in_memory
					  ? value_load(value_add(value_ref(base), there.offset), 1)
					  : NULL;
	struct origin first = memory ? origin_of(memory, 0) : origin_of(base, there.offset);
	const struct machine *machine = opening->function->binary->machine;

	/* Under Windows' convention the caller has left room for it, but no value. */
	if (memory && first.base && !replay_first_write(opening->whole, first, &first) &&
	    !is_from_callers(machine, value_ref(memory)))
		return NULL;
	if (!first.base || (!first.is_in_memory && first.offset >= 8))
		return NULL;
	return is_from_callers(machine, origin_value(first, 1)) ? origin_value(first, 1) : NULL;
}

static struct value *traced(const struct opening *opening, struct parameter *parameter)
{
	if (!opening->in_body || opening->function->binary->machine->big_endian)
		return NULL;

	g_autoptr(value) later = located_at(opening->function, &parameter->die, opening->body);
	GArray *bytes = value_piece_array();

	for (uint64_t i = 0; i < MIN(parameter->type->size, MAX_BYTES); i++)
		value_add_piece(bytes,
				trace_byte(opening, later, i) ?: value_unavailable("is not seen"),
				8);
	return value_pieces(bytes);
}

/* Either may be NULL. */
static enum verdict compare(const struct value *place, const struct value *expected, uint64_t size)
{
	enum verdict verdict = VERDICT_NONE;

	if (expected && expected->kind == VALUE_LOAD && origin_of(place, 0).base &&
	    origin_equal(origin_of(place, 0), origin_of(expected->left, 0)))
		return VERDICT_ONLY_POINTER;
	for (uint64_t i = 0; i < MIN(size, MAX_BYTES); i++) {
		struct origin seen = origin_of(place, i), wanted = origin_of(expected, i);

		if (seen.base && wanted.base)
			verdict = MAX(verdict, origin_equal(seen, wanted) ? VERDICT_AGREES
									  : VERDICT_DIFFERS);
	}
	return verdict;
}

/*
 * One place for the whole function is meant for its body: `DW_OP_breg7 +16` once the stack is
 * realigned, or two registers once their contents are swapped. At the entry it needs a witness.
 */
static bool holds_at_entry(const struct opening *opening, struct parameter *parameter,
			   const struct value *at_entry, const struct value *from_body)
{
	bool is_fixed = location_is_fixed(&parameter->die);
	uint64_t size = parameter->type->size;

	if (!is_callers(opening->function->binary->machine, at_entry, is_fixed))
		return false;
	if (!is_fixed || !from_body || !size)
		return true;

	enum verdict convention = compare(at_entry, parameter->by_convention, size);
	enum verdict code = compare(at_entry, from_body, size);

	if (convention == VERDICT_AGREES || convention == VERDICT_ONLY_POINTER ||
	    code == VERDICT_AGREES)
		return true;
	return convention == VERDICT_NONE && code == VERDICT_NONE && at_entry->kind != VALUE_LOAD;
}

static struct value *by_code(const struct opening *opening, struct parameter *parameter)
{
	struct function *function = opening->function;
	g_autoptr(value) at_entry = located_at(function, &parameter->die, function->entry);

	/* For 128 bits gcc names the pair that it first meant to use, whatever became of that. */
	if (at_entry->kind == VALUE_PIECES && location_is_fixed(&parameter->die) &&
	    die_is_from_gcc(&function->root->die) &&
	    compare(at_entry, parameter->by_convention, parameter->type->size) == VERDICT_DIFFERS)
		return NULL;

	bool is_listed = at_entry->kind != VALUE_UNAVAILABLE && !location_is_fixed(&parameter->die);
	g_autoptr(value) from_body =
		is_listed && is_callers(function->binary->machine, at_entry, false)
			? NULL
			: traced(opening, parameter);

	parameter->is_described = holds_at_entry(opening, parameter, at_entry, from_body);
	return parameter->is_described && at_entry->kind != VALUE_UNAVAILABLE
		       ? g_steal_pointer(&at_entry)
		       : g_steal_pointer(&from_body);
}

static Dwarf_Die own_die(struct function *function, Dwarf_Die *declared)
{
	GArray *variables = scope_variables(function->root);

	for (guint i = 0; i < variables->len; i++)
		if (die_origin(&g_array_index(variables, Dwarf_Die, i)).addr ==
		    die_origin(declared).addr)
			return g_array_index(variables, Dwarf_Die, i);
	return *declared;
}

static void list_parameters(struct function *function, Dwarf_Die *parent, GArray *parameters)
{
	die_for_each_child(child, parent) {
		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
		    parent == &function->root->die)
			list_parameters(function, &child, parameters);
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			break;
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			g_array_append_vals(parameters,
					    &((struct parameter){
						    own_die(function, &child),
						    .type = dietype_of(function->binary, &child) }),
					    1);
	}
}

/* A clone, or a part, has only some of the parameters, and those perhaps in pieces. */
static struct value *by_convention(struct function *function, const struct signature *call)
{
	Dwarf_Die *die = &function->root->die;
	const struct machine *machine = function->binary->machine;
	const struct language *language = die_language(die);

	if (function->role != ROLE_FUNCTION ||
	    die_number(die, DW_AT_calling_convention) > DW_CC_normal)
		return NULL;
	if (language->place_parameter)
		return language->place_parameter(machine, call, die_producer(die));
	return language->follows_c_convention ? machine->place_parameter(machine, call) : NULL;
}

static bool wraps_wide_integer(const struct machine *machine, struct type *type)
{
	return type->kind == TYPE_STRUCT && type->size == 2ULL * machine->word_size &&
	       abi_alignment(type, true).most == type->size;
}

/* Takes over `place`. */
static void set_by_address(struct parameter *parameter, struct value *place)
{
	g_clear_pointer(&parameter->by_convention, value_unref);
	parameter->by_convention = place;
	parameter->verdict = VERDICT_ONLY_POINTER;
}

/*
 * Where the address of an object comes on the stack, LLVM describes the object as being there. That
 * shows from its type alone, wherever the optimiser has moved it. A Rust function may be
 * `extern "C"`, which the debug info does not say.
 */
static void mend_stacked_object(struct function *function, struct parameter *parameter,
				const struct signature *call)
{
	const struct machine *machine = function->binary->machine;
	Dwarf_Die *die = &function->root->die;
	struct origin first = origin_of(parameter->by_code, 0);

	if (!call->is_from_llvm || !parameter->is_described || !first.is_in_memory ||
	    first.base->kind != VALUE_REGISTER || first.base->number != machine->stack_pointer)
		return;

	g_autoptr(value) alone =
		by_convention(function, &(struct signature){ type_integer(1, false),
							     &parameter->type, .count = 1 });
	bool has_own = die_language(die)->place_parameter;
	g_autoptr(value) in_c = has_own ? machine->place_parameter(machine, call) : NULL;

	if (alone && alone->kind != VALUE_LOAD && has_own &&
	    wraps_wide_integer(machine, parameter->type))
		set_by_address(
			parameter,
			value_unavailable(
				"is on the stack either itself or by its address, as its `repr` has it"));
	if (!alone || alone->kind != VALUE_LOAD ||
	    value_has_register(alone, machine->stack_pointer))
		return;
	if (compare(parameter->by_code, in_c, parameter->type->size) == VERDICT_AGREES &&
	    (!die_linkage_name(die) || parameter->verdict != VERDICT_ONLY_POINTER))
		parameter->verdict = VERDICT_NONE;
	else
		set_by_address(parameter, abi_by_address(origin_value(first, machine->word_size),
							 parameter->type));
}

static void clear_parameter(void *data)
{
	g_clear_pointer(&((struct parameter *)data)->by_convention, value_unref);
	g_clear_pointer(&((struct parameter *)data)->by_code, value_unref);
}

static struct passing *examine(struct function *function)
{
	struct binary *binary = function->binary;
	Dwarf_Die *die = &function->root->die, origin = die_origin(die);
	struct passing passing = { g_array_new(false, false, sizeof(struct parameter)), false };
	g_autoptr(GPtrArray) types = g_ptr_array_new();
	struct opening opening = open_function(function);

	g_array_set_clear_func(passing.parameters, clear_parameter);
	/* A C++ constructor's variants have other parameters than their common origin. */
	list_parameters(function, die_language(die)->has_constructor_variants ? die : &origin,
			passing.parameters);
	for (guint i = 0; i < MIN(passing.parameters->len, ABI_MAX_PARTS); i++) {
		struct parameter *each = &g_array_index(passing.parameters, struct parameter, i);

		g_ptr_array_add(types, each->type);

		struct signature call = { dietype_of(binary, die),
					  (struct type *const *)types->pdata, types->len,
					  binary->kind != BINARY_USER, !die_is_from_gcc(die) };

		each->by_convention = by_convention(function, &call);
		each->by_code = by_code(&opening, each);
		each->verdict =
			binary->machine->big_endian
				? VERDICT_NONE
				: compare(each->by_code, each->by_convention, each->type->size);
		passing.is_contradicted |= each->verdict == VERDICT_DIFFERS;
		mend_stacked_object(function, each, &call);
	}
	replay_free(opening.whole);
	g_clear_pointer(&opening.in_body, replay_free);
	return g_memdup2(&passing, sizeof(passing));
}

static void free_passing(void *data)
{
	g_array_unref(((struct passing *)data)->parameters);
	g_free(data);
}

static void *new_cache(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(NULL, NULL, NULL, free_passing);
}

static const struct passing *passing_of(struct function *function)
{
	GHashTable *cache =
		binary_part(function->binary, new_cache, (GDestroyNotify)g_hash_table_unref);

	if (!g_hash_table_contains(cache, function))
		g_hash_table_insert(cache, function, examine(function));
	return g_hash_table_lookup(cache, function);
}

static struct parameter *find(struct function *function, Dwarf_Die *die)
{
	GArray *all = passing_of(function)->parameters;

	for (guint i = 0; i < all->len; i++)
		if (die_origin(&g_array_index(all, struct parameter, i).die).addr ==
		    die_origin(die).addr)
			return &g_array_index(all, struct parameter, i);
	return NULL;
}

static bool is_unread_register(const struct value *node, const void *function)
{
	const struct machine *machine = ((const struct function *)function)->binary->machine;

	return node->kind == VALUE_REGISTER && node->number != machine->stack_pointer &&
	       (node->number < 16 || machine_vector(machine, node->number) >= 0) &&
	       liveness_at_entry((struct function *)function, node->number) != USE_SURE;
}

/* LLVM has callers pass garbage for a parameter that is never used, even to an external function.
 */
static bool is_surely_passed(struct function *function, struct parameter *parameter)
{
	const struct value *place = parameter->by_convention;

	if (die_is_from_gcc(&function->root->die) || function_is_unoptimised(function) ||
	    location_is_fixed(&parameter->die))
		return true;
	if (place->kind == VALUE_LOAD && value_base(place->left)->kind == VALUE_REGISTER &&
	    value_base(place->left)->number == function->binary->machine->stack_pointer)
		return parameter->type->kind == TYPE_STRUCT;
	return !value_any(place, is_unread_register, function);
}

static struct value *believed_place(struct function *function, struct parameter *parameter)
{
	bool is_certain = function_language(function)->follows_c_convention &&
			  !passing_is_llvm_internal(function) && !passing_is_contradicted(function);
	struct origin first = origin_of(parameter->by_code, 0);

	if (parameter->verdict == VERDICT_AGREES || parameter->verdict == VERDICT_ONLY_POINTER ||
	    (is_certain && parameter->by_convention && is_surely_passed(function, parameter)))
		return value_ref(parameter->by_convention);
	/* Optimised code may fill its place with another's value, but this code keeps to the
	 * source. */
	if (function_is_surely_unoptimised(function) && first.base &&
	    type_is_scalar(parameter->type) &&
	    parameter->type->size <= function->binary->machine->word_size)
		return origin_value(first, parameter->type->size);
	return NULL;
}

struct value *passing_place(struct function *function, Dwarf_Die *parameter)
{
	struct parameter *found = find(function, parameter);
	struct value *place = found ? believed_place(function, found) : NULL;

	return place ? access_whole(function->binary->machine, place,
				    dietype_of(function->binary, parameter))
		     : NULL;
}

bool passing_describes_pointer(struct function *function, Dwarf_Die *parameter)
{
	struct type *type = dietype_of(function->binary, parameter);
	bool may = !die_is_from_gcc(&function->root->die) &&
		   (type->size > function->binary->machine->word_size ||
		    abi_passing(type) == PASSING_BY_ADDRESS);
	const struct parameter *found = may ? find(function, parameter) : NULL;

	return found && found->verdict == VERDICT_ONLY_POINTER;
}

bool passing_is_described(struct function *function, Dwarf_Die *parameter)
{
	/* A list of locations needs no look at the code. */
	g_autoptr(value) listed = location_is_fixed(parameter)
					  ? NULL
					  : located_at(function, parameter, function->entry);

	if (listed)
		return is_callers(function->binary->machine, listed, false);

	const struct parameter *found = find(function, parameter);

	return found && found->is_described;
}

bool passing_has_parameters(struct function *function)
{
	return passing_of(function)->parameters->len;
}

bool passing_is_contradicted(struct function *function)
{
	return passing_of(function)->is_contradicted;
}

bool passing_takes_register(struct function *function, unsigned reg)
{
	const GArray *all = passing_of(function)->parameters;

	for (guint i = 0; i < all->len; i++)
		if (value_has_register(g_array_index(all, struct parameter, i).by_code, reg))
			return true;
	return false;
}

GPtrArray *passing_by_convention(struct function *function)
{
	const GArray *all = passing_of(function)->parameters;
	GPtrArray *variables = variable_array();

	for (guint i = 0; i < all->len && !passing_is_contradicted(function); i++) {
		struct parameter *each = &g_array_index(all, struct parameter, i);

		if (each->by_convention && die_name(&each->die))
			variable_add(variables, die_name(&each->die),
				     access_whole(function->binary->machine,
						  value_ref(each->by_convention), each->type),
				     true);
	}
	return variables;
}
