#include "dwarf/types/diearray.h"

#define MAX_RANK 32

struct dimension {
	uint64_t first, count; /* the count is 0 unless it is a constant */
	uint64_t stride; /* 0 unless it is known */
};

/* Leaves `number` alone if there is no such attribute. False if it is computed at run time. */
static bool read_constant(Dwarf_Die *die, unsigned name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_attr(die, name, &attribute) || dwarf_formudata(&attribute, number) == 0;
}

static bool read_dimension(Dwarf_Die *subrange, struct dimension *dimension)
{
	uint64_t last;

	if (!read_constant(subrange, DW_AT_lower_bound, &dimension->first) ||
	    !read_constant(subrange, DW_AT_byte_stride, &dimension->stride) ||
	    dwarf_hasattr(subrange, DW_AT_bit_stride))
		return false;
	last = dimension->first + die_number(subrange, DW_AT_count) - 1;
	read_constant(subrange, DW_AT_upper_bound, &last);
	dimension->count = last - dimension->first + 1;
	return true;
}

static uint64_t product(uint64_t a, uint64_t b)
{
	uint64_t result;

	return g_uint64_checked_mul(&result, a, b) ? result : 0;
}

/* False if one of them depends on a count that is known only at run time. */
static bool fill_strides(struct dimension *dimensions, unsigned rank, uint64_t stride,
			 bool is_column_major)
{
	for (unsigned i = 0; i < rank; i++) {
		struct dimension *dimension = &dimensions[is_column_major ? i : rank - 1 - i];

		dimension->stride = dimension->stride ?: stride;
		stride = product(dimension->stride, dimension->count);
		if (is_column_major && !dimension->stride)
			return false;
	}
	return true;
}

static struct type *array_of(GPtrArray *owner, struct type *element, struct dimension dimension)
{
	/* From the first element to the end of the last, whatever lies between them. */
	uint64_t size = dimension.count && element->size
				? product(dimension.count - 1, dimension.stride) + element->size
				: 0;
	struct type *type = type_new(owner, TYPE_ARRAY, size);

	type->target = element;
	type->count = dimension.count;
	type->first_index = (int64_t)dimension.first;
	type->stride = dimension.stride == element->size ? 0 : dimension.stride;
	return type;
}

struct type *diearray_read(GPtrArray *owner, Dwarf_Die *die, const struct language *language,
			   struct type *element)
{
	struct dimension dimensions[MAX_RANK] = { 0 };
	uint64_t stride = element->size;
	uint64_t ordering = language->is_column_major ? DW_ORD_col_major : DW_ORD_row_major;
	bool is_fixed = read_constant(die, DW_AT_byte_stride, &stride) &&
			read_constant(die, DW_AT_ordering, &ordering) &&
			!dwarf_hasattr(die, DW_AT_bit_stride);
	unsigned rank = 0;
	struct type *type = element;

	die_for_each_child(child, die) {
		if (dwarf_tag(&child) != DW_TAG_subrange_type || rank == MAX_RANK)
			continue;
		dimensions[rank].first = (uint64_t)language->first_index;
		is_fixed &= read_dimension(&child, &dimensions[rank++]);
	}
	rank = MAX(rank, 1);
	is_fixed &= fill_strides(dimensions, rank, stride, ordering == DW_ORD_col_major);
	while (rank--) {
		type = array_of(owner, type, dimensions[rank]);
		type->language = language;
	}
	type->passing = die_flag(die, DW_AT_GNU_vector) ? PASSING_UNKNOWN : PASSING_PLAIN;
	/* Fortran's allocatable, pointer and assumed-shape arrays: the variable is not the data. */
	if (dwarf_hasattr(die, DW_AT_data_location))
		type->unreadable = "is an array behind a descriptor, which probe does not follow";
	else if (!is_fixed)
		type->unreadable = "is an array whose layout is known only at run time";
	return type;
}
