/* Reads DIEs straight from their bytes, as far as the index needs them. */
#pragma once

#include "dwarf/read/abbrevtable.h"
#include "dwarf/read/unitlist.h"

struct raw_attribute {
	const uint8_t *at;
	uint64_t number; /* as form_read() gives it */
	unsigned form;
};

struct rawdie {
	const struct abbrev *abbrev;
	const uint8_t *attributes;
	bool in_place; /* its slots are loaded when they are asked for */
	struct raw_attribute slots[SLOT_COUNT]; /* otherwise: those that the abbreviation has */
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

/* Its form is 0 when the DIE has none. */
static inline struct raw_attribute rawdie_attribute(const struct rawdie *die, enum slot slot)
{
	if (!rawdie_has(die, slot))
		return (struct raw_attribute){ 0 };
	if (!die->in_place)
		return die->slots[slot];

	const struct abbrev_step *step = &die->abbrev->steps[die->abbrev->step_of[slot]];
	const uint8_t *at = die->attributes + step->at;

	return (struct raw_attribute){ at,
				       (cursor_load(at, 8, false) & step->mask) | step->constant,
				       step->form };
}

static inline uint64_t rawdie_number(const struct rawdie *die, enum slot slot, uint64_t otherwise)
{
	return rawdie_has(die, slot) ? rawdie_attribute(die, slot).number : otherwise;
}

/* `offset` counts from the start of the unit's header. */
static inline struct cursor rawdie_cursor(const struct rawunit *unit, uint64_t offset)
{
	return cursor_at(unit->header->bytes, offset, unit->sections->big_endian);
}

/* These two start after the abbreviation code, and leave the cursor at the next DIE. */
void rawdie_skip(struct cursor *cursor, const struct rawunit *unit, const struct abbrev *abbrev);
void rawdie_walk(struct cursor *cursor, const struct rawunit *unit, const struct abbrev *abbrev,
		 struct rawdie *die);

/* Starts there too, but moves the cursor only if it must. */
static inline void rawdie_read(struct cursor *cursor, const struct rawunit *unit,
			       const struct abbrev *abbrev, struct rawdie *die)
{
	if (G_LIKELY(abbrev->reach <= cursor_left(cursor))) {
		die->abbrev = abbrev;
		die->attributes = cursor->at;
		die->in_place = true;
	} else {
		rawdie_walk(cursor, unit, abbrev, die);
	}
}

/* Reads a DIE's code. NULL when that is 0 or unknown. */
static inline const struct abbrev *rawdie_abbrev(struct cursor *cursor, const struct rawunit *unit)
{
	return abbrevtable_find(unit->table, cursor_uleb(cursor));
}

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
