#include "dwarf/lang/rust_abi.h"

#include "dwarf/arch/abi.h"

#include <string.h>

#define WORD 8
#define VERSION_PREFIX "rustc version 1."
/*
 * The variants of an enum can share a register whatever their signs, and an integer with a pointer.
 * Also, 128 bits are no longer split between a register and the stack.
 */
#define MERGES_SCALARS 78
/* Before this, an aggregate of up to two words went as one integer. */
#define PASSES_ONE_WORD 61
/* A pair that is larger than two words is returned in memory. */
#define RETURNS_TWO_WORDS 84

struct scalar {
	uint64_t offset, size;
	enum type_kind kind;
	bool is_signed;
	bool is_bit; /* only the lowest of its register counts */
};

struct shape {
	enum {
		SHAPE_SCALARS, /* `count` of them, which is 0 for what has no size */
		SHAPE_AGGREGATE,
		SHAPE_UNKNOWN,
	} kind;
	unsigned count;
	struct scalar scalars[2];
};

struct survey {
	unsigned version, parts;
};

static const struct shape aggregate = { .kind = SHAPE_AGGREGATE },
			  unknown = { .kind = SHAPE_UNKNOWN };

static struct shape shape_of(struct survey *survey, struct type *type);

/* Whether the scalars are laid out as they would be alone, which `repr` attributes can undo. */
static bool fills(struct shape shape, const struct type *type)
{
	uint64_t alignment = MAX(shape.scalars[0].size, shape.scalars[1].size);
	struct scalar last = shape.scalars[shape.count - 1];

	/* Before Rust 1.77 a u128 is aligned to a word. */
	alignment = alignment > WORD && type->alignment ? type->alignment : alignment;
	if (type->alignment && type->alignment != alignment)
		return false;
	return !shape.scalars[0].offset &&
	       (shape.count == 1 ||
		last.offset <= MAX(shape.scalars[0].size, MIN(last.size, alignment))) &&
	       type->size < last.offset + last.size + alignment;
}

/* Those of a struct, or of one variant. */
static struct shape shape_of_fields(struct survey *survey, struct type *type)
{
	size_t count;
	const struct member *members = type_members(type, &count);
	struct shape all = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!members[i].type->size)
			continue;

		struct shape own = shape_of(survey, members[i].type);

		if (own.kind != SHAPE_SCALARS)
			return own;
		if (all.count + own.count > G_N_ELEMENTS(all.scalars))
			return aggregate;
		for (unsigned s = 0; s < own.count; s++) {
			own.scalars[s].offset += members[i].bit_offset / 8;
			all.scalars[all.count++] = own.scalars[s];
		}
	}
	if (all.count == 2 && all.scalars[0].offset == all.scalars[1].offset)
		return unknown;
	if (all.count == 2 && all.scalars[0].offset > all.scalars[1].offset)
		return (struct shape){ SHAPE_SCALARS, 2, { all.scalars[1], all.scalars[0] } };
	return all;
}

static bool can_share(const struct survey *survey, struct scalar a, struct scalar b)
{
	if (a.offset != b.offset || a.size != b.size ||
	    (a.kind == TYPE_FLOAT) != (b.kind == TYPE_FLOAT))
		return false;
	return survey->version >= MERGES_SCALARS ||
	       ((a.kind == TYPE_POINTER) == (b.kind == TYPE_POINTER) && a.is_signed == b.is_signed);
}

/* With a tag, it is a pair if each variant has at most one scalar, and those are all alike. */
static struct shape shape_with_tag(struct survey *survey, const struct member *members,
				   size_t count)
{
	struct shape all = { SHAPE_SCALARS,
			     1,
			     { { members->bit_offset / 8, members->type->size, TYPE_INTEGER, false,
				 members->type->size == 1 } } };

	for (size_t i = 1; i < count; i++) {
		struct shape own = shape_of_fields(survey, members[i].type);

		all.scalars[0].is_bit &= members[i].discriminant <= 1;
		if (own.kind != SHAPE_SCALARS)
			return own;
		if (own.count > 1 || (own.count && all.count == 2 &&
				      !can_share(survey, all.scalars[1], own.scalars[0])))
			return aggregate;
		if (!own.count)
			continue;
		all.scalars[1] = own.scalars[0];
		all.scalars[1].is_bit = false;
		all.count = 2;
	}
	return all;
}

/* Without one, it is like its only variant that has data, whose spare values stand for the others.
 */
static struct shape shape_of_enum(struct survey *survey, struct type *type)
{
	size_t count;
	const struct member *members = type_members(type, &count);
	struct shape found = unknown;
	bool has_tag = count && members->kind == MEMBER_DISCRIMINANT;

	for (size_t i = 0; i < count; i++)
		has_tag &= !members[i].is_default;
	if (has_tag)
		return shape_with_tag(survey, members, count);
	for (size_t i = 0; i < count; i++) {
		struct shape own = members[i].kind == MEMBER_VARIANT
					   ? shape_of_fields(survey, members[i].type)
					   : (struct shape){ 0 };

		if (own.kind != SHAPE_SCALARS || (own.count && found.count))
			return own.kind == SHAPE_UNKNOWN ? unknown : aggregate;
		found = own.count ? own : found;
	}
	found.scalars[0].is_bit = found.scalars[1].is_bit = false;
	return found;
}

static struct shape shape_of(struct survey *survey, struct type *type)
{
	if (survey->parts++ > ABI_MAX_PARTS || type->is_opaque || type->passing != PASSING_PLAIN)
		return unknown;
	if (!type->size)
		return (struct shape){ 0 };
	if (type->kind == TYPE_ARRAY)
		return aggregate;
	if (!type_has_members(type))
		return (struct shape){ SHAPE_SCALARS,
				       1,
				       { { 0, type->size, type->kind, type->is_signed,
					   type->kind == TYPE_BOOL } } };

	struct shape shape = type->kind == TYPE_STRUCT ? shape_of_fields(survey, type)
						       : shape_of_enum(survey, type);

	return shape.kind == SHAPE_SCALARS && (!shape.count || !fills(shape, type)) ? aggregate
										    : shape;
}

struct allocation {
	const struct machine *machine;
	unsigned version;
	struct bytes registers;
	bool has_stack;
	unsigned integers, floats;
	struct argument_stack stack;
};

static struct value *take_stack(struct allocation *used, uint64_t size)
{
	return (used->has_stack ? abi_push(used->machine, &used->stack, size,
					   (struct alignment){ size, size })
				: NULL)
		       ?: value_unavailable(
				  "is an object whose place the debug info does not give");
}

static struct value *take_word(struct allocation *used, bool is_float)
{
	if (is_float && used->floats < MACHINE_FLOAT_ARGUMENTS)
		return value_register(used->machine->first_float_register + used->floats++);
	if (!is_float && used->integers < used->registers.size)
		return value_register(used->registers.data[used->integers++]);
	return take_stack(used, WORD);
}

static struct value *take_scalars(struct allocation *used, struct shape shape, uint64_t size)
{
	GArray *pieces = value_piece_array();
	uint64_t end = 0;

	for (unsigned i = 0; i < shape.count; i++) {
		struct scalar each = shape.scalars[i];

		if (each.offset > end)
			value_add_piece(pieces, value_constant(0), 8 * (each.offset - end));
		if (each.size > WORD && used->version >= MERGES_SCALARS && used->has_stack &&
		    used->integers + 2 > used->registers.size) {
			value_add_piece(pieces, take_stack(used, each.size), 8 * each.size);
			each = (struct scalar){ each.offset + each.size, .size = 0 };
		}
		for (uint64_t at = 0; at < each.size; at += WORD) {
			struct value *word = take_word(used, each.kind == TYPE_FLOAT);

			value_add_piece(pieces, each.is_bit ? value_bits(word, 0, 1) : word,
					8 * MIN(each.size - at, WORD));
		}
		end = each.offset + each.size;
	}
	if (size > end)
		value_add_piece(pieces, value_constant(0), 8 * (size - end));
	return value_pieces(pieces);
}

static struct shape passed_as(unsigned version, struct type *type)
{
	struct shape shape = shape_of(&(struct survey){ .version = version }, type);

	if (shape.kind != SHAPE_AGGREGATE)
		return shape;
	if (type->size <= WORD)
		return (struct shape){ SHAPE_SCALARS,
				       1,
				       { { .size = type->size, .kind = TYPE_INTEGER } } };
	return version < PASSES_ONE_WORD && type->size <= 2ULL * WORD ? unknown : shape;
}

/* Earlier, LLVM itself found memory for a pair that takes more registers than it has for a result.
 */
static struct shape returned_as(unsigned version, struct type *type)
{
	struct shape shape = passed_as(version, type);

	if (shape.kind != SHAPE_SCALARS || type->size <= 2ULL * WORD)
		return shape;
	return version >= RETURNS_TWO_WORDS ? aggregate : unknown;
}

static unsigned version_of(const char *producer)
{
	const char *found = strstr(producer, VERSION_PREFIX);

	return found ? g_ascii_strtoull(found + strlen(VERSION_PREFIX), NULL, 10) : 0;
}

struct value *rust_abi_parameter(const struct machine *machine, const struct signature *call,
				 const char *producer)
{
	struct allocation used = { machine,
				   version_of(producer),
				   { machine->arguments, machine->argument_count },
				   .has_stack = true };
	struct value *last = NULL;

	if (!machine->first_float_register || !used.version)
		return NULL;
	used.integers = !machine->result_address_register &&
			returned_as(used.version, call->result).kind == SHAPE_AGGREGATE;
	for (size_t i = 0; i < call->count; i++) {
		struct type *type = call->parameters[i];
		struct shape shape = passed_as(used.version, type);

		g_clear_pointer(&last, value_unref);
		if (shape.kind == SHAPE_UNKNOWN)
			return NULL;
		last = shape.kind == SHAPE_AGGREGATE ? abi_by_address(take_word(&used, false), type)
						     : take_scalars(&used, shape, type->size);
	}
	return last;
}

struct value *rust_abi_result(const struct machine *machine, struct type *result,
			      const char *producer)
{
	const uint8_t registers[] = { machine->return_register, machine->second_return_register };
	struct allocation used = { machine, version_of(producer),
				   .registers = { registers, sizeof(registers) } };
	struct shape shape = returned_as(used.version, result);

	if (!machine->first_float_register || !used.version || shape.kind == SHAPE_UNKNOWN)
		return NULL;
	if (shape.kind == SHAPE_AGGREGATE)
		return value_load(value_register(machine->result_address_register
							 ?: machine->return_register),
				  result->size);
	return take_scalars(&used, shape, result->size);
}
