#include "dwarf/arch/x86_sysv.h"

#define WORD 8
#define MAX_IN_REGISTERS 16
#define FLOAT_REGISTERS 8
#define XMM0 17
#define RDX 1
#define MAX_PARTS 256

/* The classes of the x86-64 System V ABI, in the order in which they prevail. */
enum class {
	CLASS_NONE,
	CLASS_FLOAT,
	CLASS_INTEGER,
	CLASS_MEMORY,
	CLASS_UNKNOWN,
};

struct passing {
	enum class words[2];
	unsigned parts;
	bool is_by_address;
};

static void merge(struct passing *passing, struct type *type, uint64_t offset)
{
	enum class *word = &passing->words[offset / WORD % 2];
	size_t count;

	if (type->is_opaque || type->kind == TYPE_OTHER || passing->parts++ > MAX_PARTS ||
	    (type->kind == TYPE_FLOAT && type->size > WORD)) {
		passing->words[0] = CLASS_UNKNOWN;
	} else if (type->kind == TYPE_STRUCT) {
		const struct member *members = type_members(type, &count);

		for (size_t i = 0; i < count; i++) {
			struct type *part =
				members[i].bit_size ? type_integer(1, false) : members[i].type;

			if (members[i].kind != MEMBER_STATIC)
				merge(passing, part, offset + members[i].bit_offset / 8);
		}
	} else if (type->kind == TYPE_ARRAY) {
		for (uint64_t i = 0; i < MIN(type->count, MAX_IN_REGISTERS); i++)
			merge(passing, type_target(type), offset + i * type_target(type)->size);
	} else if (type->size && offset % type->size) {
		passing->words[0] = MAX(passing->words[0], CLASS_MEMORY);
	} else if (type->size) {
		*word = MAX(*word, type->kind == TYPE_FLOAT ? CLASS_FLOAT : CLASS_INTEGER);
		if (type->size > WORD)
			passing->words[1] = CLASS_INTEGER;
	}
}

/* What holds for a member or a base holds for the whole. */
static enum type_passing passing_of(struct type *type, unsigned *parts)
{
	enum type_passing passing = (*parts)++ < MAX_PARTS ? type->passing : PASSING_UNKNOWN;
	size_t count = 0;
	const struct member *members =
		type->kind == TYPE_STRUCT ? type_members(type, &count) : NULL;

	for (size_t i = 0; i < (type->kind == TYPE_ARRAY ? 1 : count) &&
			   passing != PASSING_BY_ADDRESS && *parts <= MAX_PARTS;
	     i++) {
		if (members && members[i].kind == MEMBER_STATIC)
			continue;

		enum type_passing inner =
			passing_of(members ? members[i].type : type_target(type), parts);

		passing = MAX(passing, inner);
	}
	return passing;
}

static struct passing classify(struct type *type)
{
	struct passing passing = { 0 };
	unsigned parts = 0;
	enum type_passing special = passing_of(type, &parts);

	if (special == PASSING_UNKNOWN)
		passing.words[0] = CLASS_UNKNOWN;
	else if (special == PASSING_BY_ADDRESS || type->size > MAX_IN_REGISTERS)
		passing = (struct passing){ .words = { CLASS_MEMORY }, .is_by_address = special };
	else
		merge(&passing, type, 0);
	return passing;
}

struct allocation {
	const uint8_t *registers;
	unsigned register_count;
	unsigned integers, floats;
	uint64_t stack;
};

static struct value *take_registers(struct allocation *used, struct passing passing)
{
	GArray *pieces = value_piece_array();

	for (size_t i = 0; i < G_N_ELEMENTS(passing.words) && passing.words[i]; i++)
		value_add_piece(pieces,
				value_register(passing.words[i] == CLASS_INTEGER
						       ? used->registers[used->integers++]
						       : XMM0 + used->floats++),
				8ULL * WORD);
	return value_pieces(pieces);
}

static struct value *place(const struct machine *machine, struct allocation *used,
			   struct type *type)
{
	struct passing passing = classify(type);
	unsigned integers =
		(passing.words[0] == CLASS_INTEGER) + (passing.words[1] == CLASS_INTEGER);
	unsigned floats = (passing.words[0] == CLASS_FLOAT) + (passing.words[1] == CLASS_FLOAT);
	uint64_t offset = used->stack;

	if (passing.words[0] == CLASS_UNKNOWN)
		return NULL;
	if (passing.is_by_address) {
		g_autoptr(value) pointer = place(machine, used, type_integer(WORD, false));

		return value_load(
			value_ref(pointer->pieces
					  ? g_array_index(pointer->pieces, struct piece, 0).value
					  : pointer),
			type->size);
	}
	if (passing.words[0] != CLASS_MEMORY && used->integers + integers <= used->register_count &&
	    used->floats + floats <= FLOAT_REGISTERS)
		return take_registers(used, passing);
	/* Whether such a type is aligned to 16 bytes is not known here. */
	if (type->size >= MAX_IN_REGISTERS && type->size % MAX_IN_REGISTERS == 0 &&
	    offset % MAX_IN_REGISTERS)
		return NULL;
	used->stack += (type->size + WORD - 1) / WORD * WORD;
	return value_load(
		value_add(value_register(machine->stack_pointer), (int64_t)(WORD + offset)),
		type->size);
}

struct value *x86_sysv_parameter(const struct machine *machine, const struct signature *call)
{
	struct allocation used = { .registers = machine->arguments,
				   .register_count = machine->argument_count };
	struct value *last = NULL;

	if (call->result->kind == TYPE_STRUCT) {
		enum class result = classify(call->result).words[0];

		if (result == CLASS_UNKNOWN)
			return NULL;
		/* A result in memory takes the first register for its address. */
		used.integers = result == CLASS_MEMORY;
	}
	for (size_t i = 0; i < call->count && (!i || last); i++) {
		g_clear_pointer(&last, value_unref);
		last = place(machine, &used, call->parameters[i]);
	}
	return last;
}

struct value *x86_sysv_result(const struct machine *machine, struct type *result)
{
	const uint8_t registers[] = { machine->return_register, RDX };
	struct allocation used = { .registers = registers,
				   .register_count = G_N_ELEMENTS(registers) };
	struct passing passing = classify(result);

	if (passing.words[0] == CLASS_UNKNOWN)
		return NULL;
	if (passing.words[0] == CLASS_MEMORY)
		return value_load(value_register(machine->return_register), result->size);
	return take_registers(&used, passing);
}
