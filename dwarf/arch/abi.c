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
	if (result->kind == TYPE_FLOAT)
		return value_unavailable(
			"is in a floating-point register, which the kernel cannot read");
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
