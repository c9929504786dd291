/* Reads DIEs straight from their bytes, as far as the index needs them. */
#pragma once

#include "dwarf/abbrev.h"
#include "dwarf/unitlist.h"

struct raw_attribute {
	const uint8_t *at;
	uint64_t number; /* as form_read() gives it */
	unsigned form;
};

struct rawdie {
	const struct abbrev *abbrev;
	struct raw_attribute slots[SLOT_COUNT]; /* only those that the abbreviation has are set */
};

/* A unit whose abbreviations and root DIE have been read. */
struct rawunit {
	const struct unit_header *header;
	const struct sections *sections;
	const struct abbrev_table *table;
	struct rawdie root;
	const uint8_t *children;
	/* A split unit takes the address table, and in DWARF 4 the ranges, from its skeleton. */
	const struct sections *address_sections, *range_sections;
	uint64_t string_base, address_base, range_base, range_bias;
	uint64_t base_address;
};

static inline bool rawdie_has(const struct rawdie *die, enum slot slot)
{
	return die->abbrev->slots & SLOT_BIT(slot);
}

static inline uint64_t rawdie_number(const struct rawdie *die, enum slot slot, uint64_t otherwise)
{
	return rawdie_has(die, slot) ? die->slots[slot].number : otherwise;
}

/* `offset` counts from the start of the unit's header. */
static inline struct cursor rawdie_cursor(const struct rawunit *unit, uint64_t offset)
{
	return cursor_at(unit->header->bytes, offset, unit->sections->big_endian);
}

/* These three start after the abbreviation code, and leave the cursor at the next DIE. */
void rawdie_skip(struct cursor *cursor, const struct rawunit *unit, const struct abbrev *abbrev);
void rawdie_read_slowly(struct cursor *cursor, const struct rawunit *unit,
			const struct abbrev *abbrev, struct rawdie *die);

static inline void rawdie_read(struct cursor *cursor, const struct rawunit *unit,
			       const struct abbrev *abbrev, struct rawdie *die)
{
	const struct abbrev_step *step = &unit->table->steps[abbrev->first_step];
	const uint8_t *at = cursor->at;

	if (abbrev->size == FORM_VARIABLE ||
	    cursor_left(cursor) < abbrev->size + sizeof(uint64_t)) {
		rawdie_read_slowly(cursor, unit, abbrev, die);
		return;
	}
	die->abbrev = abbrev;
	cursor->at += abbrev->size;
	for (const struct abbrev_step *end = step + abbrev->step_count; step < end;
	     at += step++->size) {
		at += step->gap;
		die->slots[step->slot] = (struct raw_attribute){ at, step->constant, step->form };
		if ((unsigned)step->size - 1 < sizeof(uint64_t))
			die->slots[step->slot].number =
				cursor_load(at, step->size, cursor->big_endian);
	}
}

/* Reads the DIE at the cursor, with its code. */
bool rawdie_read_next(struct cursor *cursor, const struct rawunit *unit, struct rawdie *die);

bool rawdie_open_unit(struct rawunit *unit, const struct unit_header *header,
		      const struct abbrev_table *table);
void rawdie_adopt_skeleton(struct rawunit *unit, const struct rawunit *skeleton);

/* These fail when the attribute is missing, is of another class, or points nowhere. */
const char *rawdie_string(const struct rawunit *unit, const struct rawdie *die, enum slot slot);
bool rawdie_address(const struct rawunit *unit, const struct rawdie *die, enum slot slot,
		    uint64_t *address);
/* Returns the unit that is referred to, and the offset within it. */
const struct unit_header *rawdie_reference(const struct rawunit *unit, const struct rawdie *die,
					   enum slot slot, uint64_t *offset);

bool rawdie_indexed_address(const struct rawunit *unit, uint64_t index, uint64_t *address);
/* Reads element `index` of the table of `size`-byte numbers that starts at the cursor. */
bool rawdie_table_entry(struct cursor table, uint64_t index, unsigned size, uint64_t *value);
