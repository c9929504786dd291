/*
 * Go lists a piece for each name that it has kept for a part of a variable, in order, and not for
 * each part. So it leaves out padding and parts that are never used, and Go 1.19 repeats some:
 *
 *     src []byte    reg5; piece 8; reg5; piece 8; reg4; piece 8; reg8; piece 8
 *
 * Read as DWARF means it, that has the pointer for a length. Here the pieces are matched with the
 * type's parts, and a part is withheld where that can be done in more than one way. Two pieces of a
 * slice are mostly its pointer and length, but after `t[:cap(t)]` its pointer and capacity.
 */
#include "dwarf/lang/go_pieces.h"

#define MAX_PARTS 64
#define MAX_VISITS 256
#define UNCLEAR "is in pieces, and Go's debug info does not say which piece is which"

/* In bits. */
struct part {
	uint64_t offset, size;
};

struct parts {
	struct part all[MAX_PARTS];
	unsigned count, visits;
};

/* False for a type that the compiler does not take apart, or not into numbers and pointers. */
static bool flatten(struct type *type, uint64_t offset, struct parts *parts)
{
	size_t count;
	const struct member *members = type_members(type, &count);

	if (parts->visits++ == MAX_VISITS || parts->count == MAX_PARTS)
		return false;
	if (!type->size)
		return true;
	if (type->kind == TYPE_ARRAY)
		return type->count == 1 && flatten(type_target(type), offset, parts);
	for (size_t i = 0; i < count; i++)
		if (!flatten(members[i].type, offset + members[i].bit_offset, parts))
			return false;
	if (type->kind != TYPE_STRUCT)
		parts->all[parts->count++] = (struct part){ offset, 8 * type->size };
	return type->kind != TYPE_OTHER;
}

static bool is_repeat(const struct piece *piece)
{
	return piece->bit_size == piece[-1].bit_size && value_equal(piece->value, piece[-1].value);
}

static bool is_slice(const struct type *type)
{
	return g_str_has_prefix(type->tag ?: "", "[]");
}

static bool is_part(const struct parts *parts, uint64_t offset, uint64_t size)
{
	for (unsigned i = 0; i < parts->count; i++)
		if (parts->all[i].offset == offset && parts->all[i].size == size)
			return true;
	return false;
}

/* The sizes may add up by chance, as those of a repeat and a missing capacity do. */
static bool is_sound(const GArray *pieces, const struct parts *parts, const struct type *type)
{
	const struct piece *all = (const struct piece *)pieces->data;
	uint64_t total = 0;

	for (guint i = 0; i < pieces->len; total += all[i++].bit_size)
		if (all[i].value->kind != VALUE_UNAVAILABLE &&
		    !is_part(parts, total, all[i].bit_size))
			return false;
	return total == 8 * type->size &&
	       !(is_slice(type) && pieces->len == 3 && all->value->kind != VALUE_UNAVAILABLE &&
		 is_repeat(&all[1]) && !is_repeat(&all[2]));
}

/* Gives each piece the first part that it can be, or the last. False if one can be none. */
static bool match(const GPtrArray *pieces, const struct parts *parts, bool from_end,
		  const struct piece **by_part)
{
	guint taken = 0;

	for (unsigned i = 0; i < parts->count && taken < pieces->len; i++) {
		unsigned part = from_end ? parts->count - 1 - i : i;
		const struct piece *piece =
			pieces->pdata[from_end ? pieces->len - 1 - taken : taken];

		by_part[part] = piece->bit_size == parts->all[part].size ? piece : NULL;
		taken += by_part[part] != NULL;
	}
	return taken == pieces->len;
}

static struct value *rearrange(const GArray *given, const struct parts *parts, struct type *type)
{
	const struct piece *early[MAX_PARTS] = { 0 }, *late[MAX_PARTS] = { 0 };
	g_autoptr(GPtrArray) pieces = g_ptr_array_new();
	bool has_repeats = given->len > parts->count || is_slice(type);

	for (guint i = 0; i < given->len; i++)
		if (!i || !has_repeats || !is_repeat(&g_array_index(given, struct piece, i)))
			g_ptr_array_add(pieces, &g_array_index(given, struct piece, i));
	/* Without optimisation there are pieces for padding, but not always in the right places. */
	for (guint i = pieces->len > parts->count ? pieces->len : 0; i--;)
		if (((const struct piece *)pieces->pdata[i])->value->kind == VALUE_UNAVAILABLE)
			g_ptr_array_remove_index(pieces, i);
	if (!match(pieces, parts, false, early) || !match(pieces, parts, true, late))
		return value_unavailable(UNCLEAR);

	GArray *mended = value_piece_array();
	uint64_t end = 0;

	for (unsigned i = 0; i < parts->count && parts->all[i].offset >= end; i++) {
		struct part part = parts->all[i];

		if (part.offset > end)
			value_add_piece(mended, value_constant(0), part.offset - end);
		value_add_piece(mended,
				early[i] && early[i] == late[i] ? value_ref(early[i]->value)
								: value_unavailable(UNCLEAR),
				part.size);
		end = part.offset + part.size;
	}
	return value_pieces(mended);
}

struct value *go_pieces_mend(struct value *location, struct type *type)
{
	g_autoptr(value) given = location;
	struct parts parts = { 0 };

	if (given->kind == VALUE_UNAVAILABLE || given->kind == VALUE_LOAD)
		return g_steal_pointer(&given);

	bool is_flat = flatten(type, 0, &parts);

	if (given->kind != VALUE_PIECES)
		return parts.count > 1 ? value_unavailable(UNCLEAR) : g_steal_pointer(&given);
	if (is_sound(given->pieces, &parts, type))
		return g_steal_pointer(&given);
	return is_flat ? rearrange(given->pieces, &parts, type) : value_unavailable(UNCLEAR);
}
