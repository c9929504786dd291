#include "dwarf/arch/abi.h"

struct value *abi_parameter(const struct machine *machine, const struct signature *call)
{
	return machine->place_parameter(machine, call)
		       ?: value_unavailable(
				  "is not yet in the place that the debug info gives, and the calling "
				  "convention does not tell where it is");
}

struct value *abi_result(const struct machine *machine, struct type *result)
{
	if (result->kind == TYPE_VOID)
		return value_unavailable("does not exist: the function returns nothing");
	if (result->kind == TYPE_FLOAT && machine->first_float_register &&
	    result->size <= sizeof(double))
		return value_register(machine->first_float_register);
	if (result->kind == TYPE_FLOAT)
		return value_unavailable("is in a floating-point register that no probe can read");
	if (type_is_scalar(result) && result->size <= machine->word_size)
		return value_register(machine->return_register);

	struct value *object =
		machine->place_object_result ? machine->place_object_result(machine, result) : NULL;

	return object ?: value_unavailable("is an object whose place the debug info does not give");
}

struct value *abi_place_word(const struct machine *machine, const struct signature *call,
			     struct bytes registers, bool spills)
{
	for (size_t i = 0; i < call->count; i++)
		if (!type_is_scalar(call->parameters[i]) ||
		    call->parameters[i]->size > machine->word_size)
			return NULL;
	if (!call->count || (call->count > registers.size && !spills))
		return NULL;
	if (call->count <= registers.size)
		return value_register(registers.data[call->count - 1]);

	uint64_t offset =
		machine->entry_cfa_offset + (call->count - 1 - registers.size) * machine->word_size;

	return value_load(value_add(value_register(machine->stack_pointer), (int64_t)offset),
			  call->parameters[call->count - 1]->size);
}

struct value *abi_place_in_registers(const struct machine *machine, const struct signature *call)
{
	struct bytes registers = { machine->arguments, machine->argument_count };

	return call->result->kind == TYPE_STRUCT ? NULL
						 : abi_place_word(machine, call, registers, false);
}

static enum type_passing passing_of(struct type *type, unsigned *parts)
{
	enum type_passing passing = (*parts)++ < ABI_MAX_PARTS ? type->passing : PASSING_UNKNOWN;
	size_t count = 0;
	const struct member *members =
		type->kind == TYPE_STRUCT ? type_members(type, &count) : NULL;

	for (size_t i = 0; i < (type->kind == TYPE_ARRAY ? 1 : count) &&
			   passing != PASSING_BY_ADDRESS && *parts <= ABI_MAX_PARTS;
	     i++) {
		if (members && members[i].kind == MEMBER_STATIC)
			continue;

		enum type_passing inner =
			passing_of(members ? members[i].type : type_target(type), parts);

		passing = MAX(passing, inner);
	}
	return passing;
}

enum type_passing abi_passing(struct type *type)
{
	return passing_of(type, &(unsigned){ 0 });
}

static struct alignment alignment_of(struct type *type, bool of_members, unsigned *parts)
{
	size_t count = 0;
	const struct member *members = type->kind == TYPE_STRUCT && (*parts)++ < ABI_MAX_PARTS
					       ? type_members(type, &count)
					       : NULL;
	struct alignment all = { 1, 1 };
	bool is_packed = false, is_padded = false;
	uint64_t end = 0;

	if (type->kind == TYPE_ARRAY)
		return alignment_of(type_target(type), false, parts);
	if (type->kind != TYPE_STRUCT)
		return (struct alignment){ MAX(type->size, 1), MAX(type->size, 1) };
	for (size_t i = 0; i < count; i++) {
		if (members[i].kind == MEMBER_STATIC)
			continue;

		struct alignment own = alignment_of(members[i].type, false, parts);
		uint64_t start = members[i].bit_offset / 8;

		is_packed |= !members[i].bit_size && (start % own.least || type->size % own.least);
		is_padded |= start > end;
		end = MAX(end, start + members[i].type->size);
		all = (struct alignment){ MAX(all.least, MAX(own.least, members[i].alignment)),
					  MAX(all.most, MAX(own.most, members[i].alignment)) };
	}
	if (type->alignment && !of_members)
		return (struct alignment){ type->alignment, type->alignment };
	if (is_packed)
		return (struct alignment){ 1, 1 };
	return (struct alignment){ is_padded || end < type->size ? all.least : 1, all.most };
}

struct alignment abi_alignment(struct type *type, bool of_members)
{
	return alignment_of(type, of_members, &(unsigned){ 0 });
}

uint64_t abi_align_up(uint64_t offset, uint64_t alignment)
{
	return (offset + alignment - 1) / alignment * alignment;
}

struct value *abi_push(const struct machine *machine, struct argument_stack *stack, uint64_t size,
		       struct alignment alignment)
{
	uint64_t offset = abi_align_up(stack->size, alignment.least);

	stack->is_unknown |= offset != abi_align_up(stack->size, alignment.most);
	stack->size = offset + abi_align_up(size, machine->word_size);
	if (stack->is_unknown)
		return NULL;
	return value_load(value_add(value_register(machine->stack_pointer),
				    (int64_t)(machine->entry_cfa_offset + offset)),
			  size);
}

struct value *abi_by_address(struct value *pointer, const struct type *type)
{
	g_autoptr(value) place = pointer;

	if (!place)
		return NULL;
	return value_load(value_ref(place->pieces
					    ? g_array_index(place->pieces, struct piece, 0).value
					    : place),
			  type->size);
}
