#include "dwarf/arch/aarch64_aapcs.h"

#include "dwarf/arch/abi.h"

#define WORD 8
#define MAX_IN_REGISTERS 16
#define MAX_HOMOGENEOUS 4

/* What an object is made of. */
struct makeup {
	uint64_t float_size; /* of its first float */
	bool is_mixed; /* it has anything else */
	bool has_empty_class, is_unknown;
	unsigned scalars, parts;
};

static void survey(struct makeup *makeup, struct type *type)
{
	size_t count = 0;
	const struct member *members =
		type->kind == TYPE_STRUCT ? type_members(type, &count) : NULL;
	unsigned before = makeup->scalars;

	makeup->is_unknown |=
		type->is_opaque || type->kind == TYPE_OTHER || makeup->parts++ > ABI_MAX_PARTS;
	if (makeup->is_unknown)
		return;
	if (type->kind == TYPE_ARRAY) {
		survey(makeup, type_target(type));
	} else if (type->kind != TYPE_STRUCT) {
		makeup->scalars++;
		makeup->float_size = makeup->float_size ?: type->size;
		makeup->is_mixed |= type->kind != TYPE_FLOAT || type->size != makeup->float_size;
	}
	for (size_t i = 0; i < count; i++)
		if (members[i].kind != MEMBER_STATIC)
			survey(makeup, members[i].type);
	makeup->has_empty_class |= makeup->scalars == before && type->size;
}

enum abi_class {
	CLASS_UNKNOWN,
	CLASS_FLOATS, /* a float, or up to four of one size */
	CLASS_INTEGERS,
	CLASS_BY_ADDRESS,
};

/* The compilers differ on floats that have anything between them, and on classes that are empty. */
static enum abi_class classify(struct type *type, uint64_t *float_size)
{
	enum type_passing special = abi_passing(type);
	struct makeup makeup = { 0 };

	if (special != PASSING_PLAIN)
		return special == PASSING_BY_ADDRESS ? CLASS_BY_ADDRESS : CLASS_UNKNOWN;
	survey(&makeup, type);
	*float_size = makeup.float_size;
	if (makeup.is_unknown || !makeup.float_size)
		return CLASS_UNKNOWN;
	if (!makeup.is_mixed && type->size <= MAX_HOMOGENEOUS * makeup.float_size)
		return makeup.has_empty_class || type->alignment ? CLASS_UNKNOWN : CLASS_FLOATS;
	return type->size > MAX_IN_REGISTERS ? CLASS_BY_ADDRESS : CLASS_INTEGERS;
}

static struct value *in_registers(unsigned first, uint64_t size, uint64_t each)
{
	GArray *pieces = value_piece_array();

	for (uint64_t at = 0; at < size; at += each)
		value_add_piece(pieces, value_register(first++), 8 * each);
	return value_pieces(pieces);
}

struct allocation {
	const struct machine *machine;
	unsigned integers, floats;
	struct argument_stack stack;
	bool is_lost; /* not even the registers of later ones are known */
};

/* Once one has gone on the stack, so do all later ones of its kind. */
static struct value *place(struct allocation *used, struct type *type)
{
	uint64_t each = WORD, float_size = 0;
	enum abi_class kind = classify(type, &float_size);
	struct alignment alignment = abi_alignment(type, true);
	unsigned *next = &used->integers, first = 0;

	if (kind == CLASS_BY_ADDRESS)
		return abi_by_address(place(used, type_integer(WORD, false)), type);
	alignment.most = MIN(alignment.most, MAX_IN_REGISTERS);
	alignment.least = MIN(alignment.least, alignment.most);
	if (kind == CLASS_FLOATS) {
		each = float_size;
		next = &used->floats;
		first = used->machine->first_float_register;
	} else if (alignment.most > WORD && *next % 2) {
		used->is_lost |= alignment.least <= WORD;
		++*next;
	}
	used->is_lost |= kind == CLASS_UNKNOWN;
	if (used->is_lost)
		return NULL;
	first += *next;
	*next += (type->size + each - 1) / each;
	if (*next <= used->machine->argument_count)
		return in_registers(first, type->size, each);
	return abi_push(used->machine, &used->stack, type->size, alignment);
}

struct value *aarch64_aapcs_parameter(const struct machine *machine, const struct signature *call)
{
	struct allocation used = { .machine = machine };
	struct value *last = NULL;

	for (size_t i = 0; i < call->count; i++) {
		g_clear_pointer(&last, value_unref);
		last = place(&used, call->parameters[i]);
	}
	return last;
}

/* The address of one in memory is not handed back, so this goes by the register at the entry. */
struct value *aarch64_aapcs_result(const struct machine *machine, struct type *result)
{
	if (classify(result, &(uint64_t){ 0 }) == CLASS_BY_ADDRESS)
		return value_load(value_register(machine->result_address_register), result->size);
	return place(&(struct allocation){ .machine = machine }, result);
}
