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

struct value *access_member(const struct machine *machine, const struct value *object,
			    const struct member *member)
{
	struct slice slice = { member->bit_offset, member->bit_size ?: 8 * member->type->size,
			       8 * object->type->size, member->bit_size ? member->type->size : 0 };
	struct value *part = cut(machine, object, slice);

	if (member->bit_size && member->type->is_signed)
		part = value_signed_bits(part, member->bit_size);
	return value_typed(part, member->type);
}

struct value *access_element(const struct machine *machine, const struct value *object,
			     int64_t index)
{
	struct type *type = type_target(object->type);
	uint64_t offset = (uint64_t)index * type->size;
	struct value *element;

	if (object->type->kind == TYPE_ARRAY) {
		element = cut(
			machine, object,
			(struct slice){ 8 * offset, 8 * type->size, 8 * object->type->size, 0 });
	} else if (object->kind == VALUE_IMPLICIT_POINTER) {
		const struct value *target = object->left;

		element = cut(machine, target,
			      (struct slice){ 8 * (object->number + offset), 8 * type->size,
					      target->type ? 8 * target->type->size : 0, 0 });
	} else {
		element = value_load(value_add(value_ref(object), (int64_t)offset), type->size);
	}
	return value_typed(element, type);
}

struct value *access_whole(const struct machine *machine, struct value *location, struct type *type)
{
	g_autoptr(value) found = location;

	if (found->kind != VALUE_PIECES || !type->size)
		return value_typed(g_steal_pointer(&found), type);
	return value_typed(cut_pieces(machine, found, (struct slice){ .size = 8 * type->size }),
			   type);
}
