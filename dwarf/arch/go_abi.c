#include "dwarf/arch/go_abi.h"

#include "dwarf/arch/abi.h"

/* Types from a damaged file may hold themselves. */
#define MAX_PARTS 4096

struct assignment {
	struct go_abi *call;
	GArray *pieces;
	uint64_t end; /* of the last piece */
	unsigned parts;
};

/* The only type of Go that is TYPE_OTHER is a complex number: two floats. */
static uint64_t alignment_of(struct type *type, unsigned *parts)
{
	size_t count = 0;
	const struct member *members =
		type->kind == TYPE_STRUCT ? type_members(type, &count) : NULL;
	uint64_t largest = 1;

	if (++*parts > MAX_PARTS)
		return largest;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(type_target(type), parts);
	if (type->kind != TYPE_STRUCT)
		return CLAMP(type->kind == TYPE_OTHER ? type->size / 2 : type->size, 1, 8);
	for (size_t i = 0; i < count && largest < 8; i++) {
		uint64_t own = alignment_of(members[i].type, parts);

		largest = MAX(largest, own);
	}
	return largest;
}

static uint64_t append(uint64_t *size, struct type *type)
{
	unsigned parts = 0;
	uint64_t offset = abi_align_up(*size, alignment_of(type, &parts));

	*size = offset + type->size;
	return offset;
}

static void add_padding(struct assignment *job, uint64_t end)
{
	if (end > job->end)
		value_add_piece(job->pieces, value_constant(0), 8 * (end - job->end));
}

static bool assign_scalar(struct assignment *job, const struct type *type, uint64_t offset)
{
	struct go_abi *call = job->call;
	const struct machine *machine = call->machine;
	bool is_float = type->kind == TYPE_FLOAT || type->kind == TYPE_OTHER;
	unsigned count = type->kind == TYPE_OTHER ? 2 : 1;

	if (is_float ? call->floats + count > machine->go.float_count
		     : call->integers == machine->go.integers.size)
		return false;
	add_padding(job, offset);
	for (unsigned i = 0; i < count; i++)
		value_add_piece(
			job->pieces,
			value_register(is_float ? machine->first_float_register + call->floats++
						: machine->go.integers.data[call->integers++]),
			8 * type->size / count);
	job->end = offset + type->size;
	return true;
}

static bool assign(struct assignment *job, struct type *type, uint64_t offset)
{
	if (++job->parts > MAX_PARTS)
		return false;
	if (!type->size)
		return true;
	if (type->kind == TYPE_ARRAY)
		return type->count == 1 && assign(job, type_target(type), offset);
	if (type->kind != TYPE_STRUCT)
		return assign_scalar(job, type, offset);

	size_t count;
	const struct member *members = type_members(type, &count);

	for (size_t i = 0; i < count; i++)
		if (!assign(job, members[i].type, offset + members[i].bit_offset / 8))
			return false;
	return true;
}

/* NULL if it goes on the stack, as anything without a size does. */
static struct value *in_registers(struct go_abi *call, struct type *type)
{
	struct go_abi after = *call;
	struct assignment job = { .call = &after, .pieces = value_piece_array() };

	if (!type->size || !assign(&job, type, 0)) {
		g_array_unref(job.pieces);
		return NULL;
	}
	add_padding(&job, type->size);
	*call = after;
	return value_pieces(job.pieces);
}

void go_abi_add_parameter(struct go_abi *call, struct type *type)
{
	g_autoptr(value) place = in_registers(call, type);

	append(place ? &call->spill_size : &call->stack_size, type);
}

struct value *go_abi_add_result(struct go_abi *call, struct type *type, uint64_t *offset)
{
	if (!call->is_at_results) {
		call->is_at_results = true;
		call->integers = call->floats = 0;
		call->stack_size = abi_align_up(call->stack_size, call->machine->word_size);
	}

	struct value *place = in_registers(call, type);

	if (!place)
		*offset = call->machine->go.arguments_offset + append(&call->stack_size, type);
	return place;
}

uint64_t go_abi_size(const struct go_abi *call)
{
	return abi_align_up(call->stack_size, call->machine->word_size) +
	       abi_align_up(call->spill_size, call->machine->word_size);
}
