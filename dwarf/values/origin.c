#include "dwarf/values/origin.h"

static struct origin in_pieces(const GArray *pieces, uint64_t byte)
{
	uint64_t bit = 8 * byte;

	for (guint i = 0; i < pieces->len && bit % 8 == 0; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);

		if (bit < piece->bit_size)
			return origin_of(piece->value, bit / 8);
		bit -= piece->bit_size;
	}
	return (struct origin){ 0 };
}

struct origin origin_of(const struct value *value, uint64_t byte)
{
	switch (value ? value->kind : VALUE_UNAVAILABLE) {
	case VALUE_REGISTER:
		return (struct origin){ value, false, (int64_t)byte };
	case VALUE_PIECES:
		return in_pieces(value->pieces, byte);
	case VALUE_BITS:
		if (value->number % 8 == 0 && 8 * byte < value->size)
			return origin_of(value->left, value->number / 8 + byte);
		break;
	case VALUE_LOAD:
		if (byte < value->size)
			return (struct origin){ value_base(value->left), true,
						(int64_t)((uint64_t)value_offset(value->left) +
							  byte) };
		break;
	default:
		break;
	}
	return (struct origin){ 0 };
}

bool origin_equal(struct origin a, struct origin b)
{
	return a.is_in_memory == b.is_in_memory && a.offset == b.offset &&
	       value_equal(a.base, b.base);
}

struct value *origin_value(struct origin origin, uint64_t size)
{
	if (origin.is_in_memory)
		return value_load(value_add(value_ref(origin.base), origin.offset), size);
	return origin.offset ? value_bits(value_ref(origin.base), 8 * origin.offset, 8 * size)
			     : value_ref(origin.base);
}
