#include "dwarf/lang/access.h"

struct slice {
	uint64_t offset, size; /* in bits, in memory order */
	uint64_t whole; /* the bits of the object that it is cut from */
	uint64_t unit; /* the bytes of a bit-field's type; 0 for anything else */
};

static struct value *cut(const struct machine *machine, const struct value *object,
			 struct slice slice);

static struct value *cut_scalar(const struct machine *machine, const struct value *object,
				struct slice slice)
{
	uint64_t shift =
		machine->big_endian ? slice.whole - slice.offset - slice.size : slice.offset;

	if (shift == 0 && !slice.unit && slice.size <= 64 && slice.size % 8 == 0)
		return value_ref(object);
	return value_bits(value_ref(object), shift, slice.size);
}

static struct value *cut_memory(const struct machine *machine, const struct value *object,
				struct slice slice)
{
	uint64_t bytes = slice.size / 8;
	uint64_t start = slice.offset / 8;
	bool is_bits = slice.unit || slice.offset % 8 || slice.size % 8;

	if (is_bits) {
		bytes = slice.unit == 2 || slice.unit == 4 || slice.unit == 8 ? slice.unit : 1;
		/* In a packed struct a field may straddle the aligned units of its type. */
		if (slice.offset % (8 * bytes) + slice.size <= 8 * bytes)
			start -= start % bytes;
		while (bytes < 8 && slice.offset - 8 * start + slice.size > 8 * bytes)
			bytes *= 2;
	}

	g_autoptr(value) load =
		value_load(value_add(value_ref(object->left), (int64_t)start), bytes);

	if (object->in_user_memory)
		load = value_in_user_memory(g_steal_pointer(&load));
	if (!is_bits)
		return g_steal_pointer(&load);
	return cut_scalar(machine, load,
			  (struct slice){ slice.offset - 8 * start, slice.size, 8 * bytes, bytes });
}

static struct value *cut_pieces(const struct machine *machine, const struct value *object,
				struct slice slice)
{
	g_autoptr(GArray) parts = value_piece_array();
	uint64_t start = 0;

	for (guint i = 0; i < object->pieces->len; i++) {
		const struct piece *piece = &g_array_index(object->pieces, struct piece, i);
		uint64_t from = MAX(start, slice.offset);
		uint64_t to = MIN(start + piece->bit_size, slice.offset + slice.size);
		struct slice part = { from - start, to - from, piece->bit_size, slice.unit };

		if (from < to && part.size == slice.size)
			return cut(machine, piece->value, part);
		if (from < to)
			value_add_piece(parts, cut(machine, piece->value, part), part.size);
		start += piece->bit_size;
	}
	if (!parts->len)
		return value_unavailable("is optimised out");
	return value_pieces(g_steal_pointer(&parts));
}

static struct value *cut(const struct machine *machine, const struct value *object,
			 struct slice slice)
{
	if (object->kind == VALUE_UNAVAILABLE)
		return value_ref(object);
	if (object->kind == VALUE_PIECES)
		return cut_pieces(machine, object, slice);
	/* A load that is narrower than the object is a computed number, not the object's memory. */
	if (object->kind == VALUE_LOAD && 8 * object->size >= slice.whole)
		return cut_memory(machine, object, slice);
	if (slice.offset > slice.whole || slice.size > slice.whole - slice.offset)
		return value_unavailable("lies outside its object, which is not in memory");
	return cut_scalar(machine, object, slice);
}

/* In the other byte order, bit-fields are allotted from the other end of each byte, too. */
static struct value *cut_swapped(const struct machine *machine, const struct value *object,
				 struct slice slice)
{
	uint64_t skipped = slice.offset % 8, bytes = (skipped + slice.size + 7) / 8;

	/* gcc keeps the members of a struct that it has taken apart in the processor's order. */
	if (object->kind == VALUE_PIECES && object->pieces->len > 1)
		return value_unavailable(
			"is in pieces, whose byte order the debug info does not give");

	struct value *stored =
		cut(machine, object,
		    (struct slice){ slice.offset - skipped, 8 * bytes, slice.whole, 0 });
	struct value *number = bytes == 1 ? stored : value_reversed(stored, bytes);

	if (slice.size == 8 * bytes)
		return number;
	return value_bits(number, machine->big_endian ? skipped : 8 * bytes - skipped - slice.size,
			  slice.size);
}

static bool is_plain_run(struct type *array)
{
	struct type *element = type_target(array);

	return !array->stride && !(element->is_swapped && element->size > 1);
}

/*
 * Takes over `part`. An array that is a load is fetched in one go, so one whose elements lie apart,
 * or need swapping, is made a piece: then it is read element by element.
 */
static struct value *as_object(struct value *part, struct type *type)
{
	if (type->unreadable) {
		value_unref(part);
		return value_typed(value_unavailable("%s", type->unreadable), type);
	}
	if (type->kind != TYPE_ARRAY || !type->size || part->kind != VALUE_LOAD ||
	    is_plain_run(type))
		return value_typed(part, type);

	GArray *pieces = value_piece_array();

	value_add_piece(pieces, part, 8 * type->size);
	return value_typed(value_pieces(pieces), type);
}

static struct value *cut_object(const struct machine *machine, const struct value *object,
				struct slice slice, struct type *type)
{
	return as_object(type->is_swapped ? cut_swapped(machine, object, slice)
					  : cut(machine, object, slice),
			 type);
}

/* The Itanium C++ ABI, 2.5.2: the vtable has the distance to each virtual base. */
static struct value *virtual_base(const struct machine *machine, const struct value *object,
				  const struct member *member)
{
	if (object->kind == VALUE_UNAVAILABLE)
		return value_ref(object);
	if (object->kind != VALUE_LOAD || !member->vtable_slot)
		return value_unavailable(
			"is in a virtual base class, whose place is not known here");

	struct value *vtable = value_load(value_ref(object->left), machine->word_size);
	struct value *distance =
		value_load(value_add(vtable, member->vtable_slot), machine->word_size);
	/* The distance may be negative, so the sum has to wrap around as a pointer does. */
	struct value *address = value_bits(
		value_explained(
			value_operate(OP_ADD, value_ref(object->left), distance),
			"is in a virtual base class, whose place the kernel cannot compute"),
		0, 8ULL * machine->word_size);

	return value_load(address, member->type->size);
}

struct value *access_member(const struct machine *machine, const struct value *object,
			    const struct member *member)
{
	if (member->kind == MEMBER_VIRTUAL_BASE)
		return value_typed(virtual_base(machine, object, member), member->type);

	struct slice slice = { member->bit_offset, member->bit_size ?: 8 * member->type->size,
			       8 * object->type->size, member->bit_size ? member->type->size : 0 };
	struct value *part = cut_object(machine, object, slice, member->type);

	if (member->bit_size && member->type->is_signed)
		part = value_signed_bits(part, member->bit_size);
	part->field_width = MIN(member->bit_size, 64);
	return part;
}

static bool has_default_variant(const struct member *members, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (members[i].is_default)
			return true;
	return false;
}

struct value *access_discriminant(const struct machine *machine, const struct value *object)
{
	size_t count;
	const struct member *first = type_members(object->type, &count);

	if (!count || first->kind != MEMBER_DISCRIMINANT)
		return NULL;

	/* The 128 bits in front of a u128 count from 0, like any others. */
	unsigned size = MIN(first->type->size, sizeof(uint64_t));
	struct member low = { .type = type_integer(MAX(size, 1), false),
			      .bit_offset =
				      first->bit_offset +
				      (machine->big_endian ? 8 * (first->type->size - size) : 0) };
	g_autoptr(value) stored = access_member(machine, object, &low);

	if (size == first->type->size || !has_default_variant(first, count))
		return value_typed(value_extended(stored), low.type);

	/* But where they are the data too, any upper bit makes it none of the small numbers. */
	struct member high = { .type = low.type,
			       .bit_offset = first->bit_offset + (machine->big_endian ? 0 : 64) };
	g_autoptr(value) upper = access_member(machine, object, &high);

	return value_typed(value_operate(OP_OR, value_extended(stored),
					 value_operate(OP_IF, value_extended(upper),
						       value_constant(UINT64_MAX))),
			   low.type);
}

static struct value *has_discriminant(const struct value *discriminant,
				      const struct member *variant)
{
	return value_operate(
		OP_EQUAL, value_ref(discriminant),
		value_bits(value_constant(variant->discriminant), 0, 8 * discriminant->type->size));
}

struct value *access_variant(const struct machine *machine, const struct value *object,
			     const struct member *variant)
{
	size_t count;
	const struct member *all = type_members(object->type, &count);
	g_autoptr(value) discriminant = access_discriminant(machine, object);
	g_autoptr(value) payload = access_member(machine, object, variant);

	if (!discriminant)
		return g_steal_pointer(&payload);

	g_autoptr(value) is_there =
		variant->is_default ? value_constant(1) : has_discriminant(discriminant, variant);

	for (size_t i = 0; variant->is_default && i < count; i++)
		if (all[i].kind == MEMBER_VARIANT && !all[i].is_default)
			is_there = value_operate(OP_XOR, is_there,
						 has_discriminant(discriminant, &all[i]));
	return value_only_if(payload, is_there);
}

struct value *access_element(const struct machine *machine, const struct value *object,
			     int64_t index)
{
	struct type *type = type_target(object->type);
	uint64_t offset = (uint64_t)index * (object->type->stride ?: type->size);
	const struct value *target = object->left;

	if (object->type->kind == TYPE_ARRAY)
		return cut_object(
			machine, object,
			(struct slice){ 8 * offset, 8 * type->size, 8 * object->type->size, 0 },
			type);
	if (object->kind == VALUE_IMPLICIT_POINTER)
		return cut_object(machine, target,
				  (struct slice){ 8 * (object->number + offset), 8 * type->size,
						  target->type ? 8 * target->type->size : 0, 0 },
				  type);
	return access_whole(machine,
			    value_load(value_add(value_ref(object), (int64_t)offset), type->size),
			    type);
}

struct value *access_whole(const struct machine *machine, struct value *location, struct type *type)
{
	g_autoptr(value) found = location;

	if (!type->size || (found->kind != VALUE_PIECES && !type->is_swapped))
		return as_object(g_steal_pointer(&found), type);
	return cut_object(machine, found, (struct slice){ 0, 8 * type->size, 8 * type->size, 0 },
			  type);
}

struct value *access_address(const struct machine *machine, const struct value *object,
			     struct type *target)
{
	return value_typed(object->kind == VALUE_LOAD ? value_ref(object->left)
			   : object->kind == VALUE_UNAVAILABLE
				   ? value_ref(object)
				   : value_unavailable("is not in memory"),
			   type_pointer_to(target, machine->word_size));
}
