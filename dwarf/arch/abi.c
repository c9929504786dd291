#include "dwarf/arch/abi.h"

#include "dwarf/lang/access.h"

#define WORD 8
#define MAX_IN_REGISTERS 16
#define FLOAT_REGISTERS 8
#define X86_64_XMM0 17
#define X86_64_RDX 1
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

static struct value *unknown(void)
{
	return value_unavailable(
		"is not yet in the place that the debug info gives, and the calling "
		"convention does not tell where it is");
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
						       : X86_64_XMM0 + used->floats++),
				8ULL * WORD);
	return value_pieces(pieces);
}

static struct value *place_x86_64(const struct machine *machine, struct allocation *used,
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
		struct type *pointer = type_integer(WORD, false);

		return value_load(
			access_whole(machine, place_x86_64(machine, used, pointer), pointer),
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

/* Elsewhere only what all conventions share is relied on: words, in order. */
static struct value *place_word(const struct machine *machine, struct allocation *used,
				struct type *type)
{
	if (!type_is_scalar(type) || type->size > machine->word_size)
		return NULL;
	if (used->integers < used->register_count)
		return value_register(used->registers[used->integers++]);
	if (machine->id != MACHINE_I386)
		return NULL;
	used->stack += machine->word_size;
	return value_load(value_add(value_register(machine->stack_pointer), (int64_t)used->stack),
			  type->size);
}

struct value *abi_parameter(const struct machine *machine, bool is_kernel, struct type *result,
			    struct type *const *parameters, size_t count)
{
	static const uint8_t regparm[] = { 0, 2, 1 };
	struct allocation used = { .registers = machine->arguments,
				   .register_count = machine->argument_count };
	bool is_x86_64 = machine->id == MACHINE_X86_64;
	struct value *place = NULL;

	if (machine->id == MACHINE_I386 && is_kernel)
		used = (struct allocation){ .registers = regparm,
					    .register_count = G_N_ELEMENTS(regparm) };
	/* A result in memory takes the first register for its address; aarch64 has one to spare. */
	if (result->kind == TYPE_STRUCT && machine->id != MACHINE_AARCH64) {
		if (!is_x86_64 || classify(result).words[0] == CLASS_UNKNOWN)
			return unknown();
		used.integers = classify(result).words[0] == CLASS_MEMORY;
	}
	for (size_t i = 0; i < count; i++) {
		g_clear_pointer(&place, value_unref);
		place = (is_x86_64 ? place_x86_64 : place_word)(machine, &used, parameters[i]);
		if (!place)
			break;
	}
	return place ?: unknown();
}

struct value *abi_result(const struct machine *machine, struct type *result)
{
	const uint8_t registers[] = { machine->return_register, X86_64_RDX };
	struct allocation used = { .registers = registers,
				   .register_count = G_N_ELEMENTS(registers) };

	if (result->kind == TYPE_VOID)
		return value_unavailable("does not exist: the function returns nothing");
	if (result->kind == TYPE_FLOAT)
		return value_unavailable(
			"is in a floating-point register, which the kernel cannot read");
	if (type_is_scalar(result) && result->size <= machine->word_size)
		return value_register(machine->return_register);
	if (machine->id != MACHINE_X86_64 || classify(result).words[0] == CLASS_UNKNOWN)
		return value_unavailable("is an object whose place the debug info does not give");
	if (classify(result).words[0] == CLASS_MEMORY)
		return value_load(value_register(machine->return_register), result->size);
	return take_registers(&used, classify(result));
}
