#include "dwarf/arch/x86_sysv.h"

#include "dwarf/arch/abi.h"

#define WORD 8
#define MAX_IN_REGISTERS 16

/* The classes of the x86-64 System V ABI, in the order in which they prevail. */
enum abi_class {
	CLASS_NONE,
	CLASS_FLOAT,
	CLASS_INTEGER,
	CLASS_MEMORY,
	CLASS_UNKNOWN,
};

struct passing {
	enum abi_class words[2];
	unsigned parts;
	bool is_by_address;
};

/* The bits from `first` on, `count` of them. */
static void merge_class(struct passing *passing, enum abi_class kind, uint64_t first,
			uint64_t count)
{
	for (uint64_t word = first / 64;
	     word <= (first + count - 1) / 64 && word < G_N_ELEMENTS(passing->words); word++)
		passing->words[word] = MAX(passing->words[word], kind);
}

static void merge(struct passing *passing, struct type *type, uint64_t offset);

/* A struct of bit-fields that is out of line goes in memory for clang, and for gcc does not. */
static void merge_members(struct passing *passing, struct type *type, uint64_t offset)
{
	size_t count;
	const struct member *members = type_members(type, &count);

	for (size_t i = 0; i < count; i++) {
		if (members[i].bit_size && offset % MAX(members[i].type->size, 1))
			passing->words[0] = CLASS_UNKNOWN;
		else if (members[i].bit_size)
			merge_class(passing, CLASS_INTEGER, 8 * offset + members[i].bit_offset,
				    members[i].bit_size);
		else if (members[i].kind != MEMBER_STATIC)
			merge(passing, members[i].type, offset + members[i].bit_offset / 8);
	}
}

static void merge(struct passing *passing, struct type *type, uint64_t offset)
{
	if (type->is_opaque || type->kind == TYPE_OTHER || passing->parts++ > ABI_MAX_PARTS ||
	    (type->kind == TYPE_FLOAT && type->size > WORD)) {
		passing->words[0] = CLASS_UNKNOWN;
	} else if (type->kind == TYPE_STRUCT) {
		merge_members(passing, type, offset);
	} else if (type->kind == TYPE_ARRAY) {
		for (uint64_t i = 0; i < MIN(type->count, MAX_IN_REGISTERS); i++)
			merge(passing, type_target(type), offset + i * type_target(type)->size);
	} else if (type->size && offset % type->size) {
		passing->words[0] = MAX(passing->words[0], CLASS_MEMORY);
	} else if (type->size) {
		merge_class(passing, type->kind == TYPE_FLOAT ? CLASS_FLOAT : CLASS_INTEGER,
			    8 * offset, 8 * type->size);
	}
}

static struct passing classify(struct type *type)
{
	struct passing passing = { 0 };
	enum type_passing special = abi_passing(type);

	if (special == PASSING_UNKNOWN)
		passing.words[0] = CLASS_UNKNOWN;
	else if (special == PASSING_BY_ADDRESS || type->size > MAX_IN_REGISTERS)
		passing = (struct passing){ .words = { CLASS_MEMORY }, .is_by_address = special };
	else
		merge(&passing, type, 0);
	return passing;
}

struct allocation {
	const struct machine *machine;
	struct bytes registers;
	bool is_from_llvm;
	unsigned integers, floats;
	struct argument_stack stack;
	bool is_lost; /* not even the registers of later ones are known */
};

/* A word that holds only padding, or an empty class, takes none. */
static struct value *take_registers(struct allocation *used, struct passing passing)
{
	GArray *pieces = value_piece_array();

	for (size_t i = 0; i < G_N_ELEMENTS(passing.words); i++) {
		struct value *word;

		if (passing.words[i] == CLASS_INTEGER)
			word = value_register(used->registers.data[used->integers++]);
		else if (passing.words[i] == CLASS_FLOAT)
			word = value_register(used->machine->first_float_register + used->floats++);
		else
			word = value_constant(0);
		value_add_piece(pieces, word, 8ULL * WORD);
	}
	return value_pieces(pieces);
}

static struct value *place(struct allocation *used, struct type *type)
{
	struct passing passing = classify(type);
	unsigned integers =
		(passing.words[0] == CLASS_INTEGER) + (passing.words[1] == CLASS_INTEGER);
	unsigned floats = (passing.words[0] == CLASS_FLOAT) + (passing.words[1] == CLASS_FLOAT);
	struct alignment alignment = abi_alignment(type, false);

	/* A long double goes on the stack, and a __float128 of the same size does not. */
	if (type->kind == TYPE_FLOAT && g_strcmp0(type->name, "long double") == 0)
		passing.words[0] = CLASS_MEMORY;
	used->is_lost |= passing.words[0] == CLASS_UNKNOWN;
	if (used->is_lost)
		return NULL;
	if (passing.is_by_address)
		return abi_by_address(place(used, type_integer(WORD, false)), type);
	if (passing.words[0] != CLASS_MEMORY && used->integers + integers <= used->registers.size &&
	    used->floats + floats <= MACHINE_FLOAT_ARGUMENTS)
		return take_registers(used, passing);
	/* Older LLVM splits it between the last register and the stack, and aligns it to a word. */
	if (used->is_from_llvm && type->kind == TYPE_INTEGER && type->size > WORD) {
		used->is_lost = used->integers < used->registers.size;
		alignment.least = WORD;
	}
	return used->is_lost ? NULL : abi_push(used->machine, &used->stack, type->size, alignment);
}

struct value *x86_sysv_parameter(const struct machine *machine, const struct signature *call)
{
	struct allocation used = { machine,
				   { machine->arguments, machine->argument_count },
				   .is_from_llvm = call->is_from_llvm };
	struct value *last = NULL;

	if (call->result->kind == TYPE_STRUCT) {
		enum abi_class result = classify(call->result).words[0];

		/* A result in memory takes the first register for its address. */
		used.integers = result == CLASS_MEMORY;
		used.is_lost = result == CLASS_UNKNOWN;
	}
	for (size_t i = 0; i < call->count; i++) {
		g_clear_pointer(&last, value_unref);
		last = place(&used, call->parameters[i]);
	}
	return last;
}

struct value *x86_sysv_result(const struct machine *machine, struct type *result)
{
	const uint8_t registers[] = { machine->return_register, machine->second_return_register };
	struct allocation used = { machine, .registers = { registers, sizeof(registers) } };
	struct passing passing = classify(result);

	if (passing.words[0] == CLASS_UNKNOWN)
		return NULL;
	if (passing.words[0] == CLASS_MEMORY)
		return value_load(value_register(machine->return_register), result->size);
	return take_registers(&used, passing);
}
