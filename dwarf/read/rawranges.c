#include "dwarf/read/rawranges.h"

static enum section_id section_of(const struct rawunit *unit)
{
	return unit->header->sizes.version >= 5 ? SECTION_RNGLISTS : SECTION_RANGES;
}

bool rawranges_offset(const struct rawunit *unit, const struct rawdie *die, uint64_t *offset)
{
	const struct raw_attribute attribute = rawdie_attribute(die, SLOT_RANGES);

	if (attribute.form != DW_FORM_rnglistx) {
		*offset = attribute.number + unit->range_bias;
		return true;
	}
	if (!rawdie_table_entry(
		    sections_cursor(unit->range_sections, section_of(unit), unit->range_base),
		    attribute.number, unit->header->sizes.offset, offset))
		return false;
	*offset += unit->range_base;
	return true;
}

static bool read_low_and_high(struct rawranges *ranges, const struct rawdie *die)
{
	const struct raw_attribute high = rawdie_attribute(die, SLOT_HIGH_PC);

	if (!rawdie_address(ranges->unit, die, SLOT_LOW_PC, &ranges->start))
		return false;
	if (form_is_address(high.form))
		return rawdie_address(ranges->unit, die, SLOT_HIGH_PC, &ranges->end);
	ranges->end = ranges->start + high.number;
	return true;
}

void rawranges_begin(struct rawranges *ranges, const struct rawunit *unit, const struct rawdie *die)
{
	uint64_t offset;

	*ranges = (struct rawranges){ .unit = unit, .base = unit->base_address, .done = true };
	if (rawdie_has(die, SLOT_LOW_PC) && rawdie_has(die, SLOT_HIGH_PC)) {
		ranges->single = read_low_and_high(ranges, die);
		ranges->list.failed = !ranges->single;
	} else if (!rawdie_has(die, SLOT_RANGES)) {
		return;
	} else if (rawranges_offset(unit, die, &offset)) {
		ranges->list = sections_cursor(unit->range_sections, section_of(unit), offset);
		ranges->done = false;
	} else {
		ranges->list.failed = true;
	}
}

static uint64_t read_address(struct rawranges *ranges)
{
	return cursor_number(&ranges->list, ranges->unit->header->sizes.address);
}

static uint64_t read_indexed(struct rawranges *ranges)
{
	uint64_t address = 0;

	if (!rawdie_indexed_address(ranges->unit, cursor_uleb(&ranges->list), &address))
		cursor_fail(&ranges->list);
	return address;
}

/* lld marks discarded code with the highest address, from which an offset would wrap around. */
static void set_relative(struct rawranges *ranges, uint64_t start, uint64_t end)
{
	if (ranges->base + start < start)
		return;
	ranges->start = ranges->base + start;
	ranges->end = ranges->base + end;
}

static void read_pair(struct rawranges *ranges)
{
	const uint64_t selects_base =
		ranges->unit->header->sizes.address == 8 ? UINT64_MAX : UINT32_MAX;
	uint64_t start = read_address(ranges), end = read_address(ranges);

	if (start == selects_base)
		ranges->base = end;
	else if (start || end)
		set_relative(ranges, start, end);
	else
		ranges->done = true;
}

static void read_entry(struct rawranges *ranges)
{
	uint8_t kind = cursor_byte(&ranges->list);
	uint64_t start;

	switch (kind) {
	case DW_RLE_end_of_list:
		ranges->done = true;
		break;
	case DW_RLE_base_addressx:
		ranges->base = read_indexed(ranges);
		break;
	case DW_RLE_base_address:
		ranges->base = read_address(ranges);
		break;
	case DW_RLE_startx_endx:
		ranges->start = read_indexed(ranges);
		ranges->end = read_indexed(ranges);
		break;
	case DW_RLE_start_end:
		ranges->start = read_address(ranges);
		ranges->end = read_address(ranges);
		break;
	case DW_RLE_startx_length:
	case DW_RLE_start_length:
		start = kind == DW_RLE_start_length ? read_address(ranges) : read_indexed(ranges);
		ranges->start = start;
		ranges->end = start + cursor_uleb(&ranges->list);
		break;
	case DW_RLE_offset_pair:
		start = cursor_uleb(&ranges->list);
		set_relative(ranges, start, cursor_uleb(&ranges->list));
		break;
	default:
		cursor_fail(&ranges->list);
	}
}

bool rawranges_next(struct rawranges *ranges)
{
	if (ranges->single) {
		ranges->single = false;
		return true;
	}
	if (ranges->done)
		return false;
	ranges->start = ranges->end = 0;
	if (section_of(ranges->unit) == SECTION_RNGLISTS)
		read_entry(ranges);
	else
		read_pair(ranges);
	return !ranges->done && !ranges->list.failed;
}
