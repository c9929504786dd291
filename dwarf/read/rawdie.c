#include "dwarf/read/rawdie.h"

static unsigned actual_form(struct cursor *cursor, unsigned form)
{
	if (G_LIKELY(form != DW_FORM_indirect))
		return form;

	uint64_t actual = cursor_uleb(cursor);

	return actual > UINT16_MAX || actual == DW_FORM_implicit_const ? 0 : actual;
}

void rawdie_skip(struct cursor *cursor, const struct rawunit *unit, const struct abbrev *abbrev)
{
	unsigned passed = 0;

	for (const struct abbrev_step *step = abbrev->steps;
	     step < abbrev->steps + abbrev->step_count; step++) {
		if (step->size != FORM_VARIABLE)
			continue;
		cursor_skip(cursor, step->at - passed);
		passed = step->at;
		form_read(cursor, actual_form(cursor, step->form), unit->header->sizes);
	}
	cursor_skip(cursor, abbrev->fixed_size - passed);
}

void rawdie_walk(struct cursor *cursor, const struct rawunit *unit, const struct abbrev *abbrev,
		 struct rawdie *die)
{
	unsigned passed = 0;

	die->abbrev = abbrev;
	die->in_place = false;
	for (const struct abbrev_step *step = abbrev->steps;
	     step < abbrev->steps + abbrev->step_count; step++) {
		cursor_skip(cursor, step->at - passed);
		passed = step->at + MAX(step->size, 0);

		unsigned form = actual_form(cursor, step->form);
		struct raw_attribute *attribute = &die->slots[step->slot];

		*attribute = (struct raw_attribute){ cursor->at, step->constant, form };
		if (step->size > 0 && step->size <= (int)sizeof(uint64_t))
			attribute->number = cursor_number(cursor, step->size);
		else if (form != DW_FORM_implicit_const)
			attribute->number = form_read(cursor, form, unit->header->sizes);
	}
	cursor_skip(cursor, abbrev->fixed_size - passed);
}

bool rawdie_open_unit(struct rawunit *unit, const struct unit_header *header,
		      const struct abbrev_table *table)
{
	const struct sections *sections = header->list->sections;
	const bool has_headers = header->sizes.version >= 5;
	const unsigned length_size = header->sizes.offset == 8 ? 12 : 4;

	*unit = (struct rawunit){
		.header = header,
		.sections = sections,
		.table = table,
		.address_sections = sections,
		.range_sections = sections,
	};

	struct cursor cursor = rawdie_cursor(unit, header->header_size);
	const struct abbrev *abbrev = rawdie_abbrev(&cursor, unit);
	const struct rawdie *root = &unit->root;

	if (abbrev)
		rawdie_walk(&cursor, unit, abbrev, &unit->root);
	if (!abbrev || cursor.failed)
		return false;
	unit->children = cursor.at;
	/* A split unit names no bases: its tables start after the header of their section. */
	unit->string_base =
		rawdie_number(root, SLOT_STR_OFFSETS_BASE, has_headers ? length_size + 4 : 0);
	unit->range_base = rawdie_number(root, SLOT_RANGES_BASE, has_headers ? length_size + 8 : 0);
	unit->address_base = rawdie_number(root, SLOT_ADDR_BASE, 0);
	if (!rawdie_address(unit, root, SLOT_LOW_PC, &unit->base_address))
		unit->base_address = 0;
	return true;
}

void rawdie_adopt_skeleton(struct rawunit *unit, const struct rawunit *skeleton)
{
	unit->address_sections = skeleton->sections;
	unit->address_base = skeleton->address_base;
	unit->base_address = skeleton->base_address;
	if (unit->header->sizes.version < 5) {
		unit->range_sections = skeleton->sections;
		unit->range_bias = skeleton->range_base;
	}
}

bool rawdie_table_entry(struct cursor table, uint64_t index, unsigned size, uint64_t *value)
{
	if (index > cursor_left(&table))
		return false;
	cursor_skip(&table, index * size);
	*value = cursor_number(&table, size);
	return !table.failed;
}

const char *rawdie_string(const struct rawunit *unit, const struct rawdie *die, enum slot slot)
{
	const struct raw_attribute attribute = rawdie_attribute(die, slot);
	const struct unitlist *alt = unit->header->list->alt;
	uint64_t offset;

	switch (attribute.form) {
	case DW_FORM_string:
		return (const char *)attribute.at;
	case DW_FORM_strp:
		return sections_string(unit->sections, SECTION_STR, attribute.number);
	case DW_FORM_line_strp:
		return sections_string(unit->sections, SECTION_LINE_STR, attribute.number);
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_strp_sup:
		return alt ? sections_string(alt->sections, SECTION_STR, attribute.number) : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		if (!rawdie_table_entry(
			    sections_cursor(unit->sections, SECTION_STR_OFFSETS, unit->string_base),
			    attribute.number, unit->header->sizes.offset, &offset))
			return NULL;
		return sections_string(unit->sections, SECTION_STR, offset);
	default:
		return NULL;
	}
}

bool rawdie_indexed_address(const struct rawunit *unit, uint64_t index, uint64_t *address)
{
	return rawdie_table_entry(
		sections_cursor(unit->address_sections, SECTION_ADDR, unit->address_base), index,
		unit->header->sizes.address, address);
}

bool rawdie_address(const struct rawunit *unit, const struct rawdie *die, enum slot slot,
		    uint64_t *address)
{
	const struct raw_attribute attribute = rawdie_attribute(die, slot);

	if (!form_is_address(attribute.form))
		return false;
	*address = attribute.number;
	return attribute.form == DW_FORM_addr ||
	       rawdie_indexed_address(unit, attribute.number, address);
}

static const struct unit_header *find_unit(const struct unitlist *list, uint64_t *offset)
{
	const struct unit_header *header = unitlist_find(list, *offset);

	if (header)
		*offset -= ref_offset(header->ref);
	return header;
}

const struct unit_header *rawdie_reference(const struct rawunit *unit, const struct rawdie *die,
					   enum slot slot, uint64_t *offset)
{
	const struct raw_attribute attribute = rawdie_attribute(die, slot);

	*offset = attribute.number;
	if (form_is_local_reference(attribute.form))
		return *offset < unit->header->bytes.size ? unit->header : NULL;
	switch (attribute.form) {
	case DW_FORM_ref_addr:
		return find_unit(unit->header->list, offset);
	case DW_FORM_GNU_ref_alt:
		return find_unit(unit->header->list->alt, offset);
	default:
		return NULL;
	}
}
