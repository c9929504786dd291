/*
 * An abbreviation table, compiled for scanning. Each abbreviation becomes a short program that
 * stops only at the attributes which the index wants, and at those whose size varies.
 */
#pragma once

#include "dwarf/form.h"

#define ABBREV_MAX_ATTRIBUTES 256

enum slot {
	SLOT_NONE,
	SLOT_NAME,
	SLOT_ORIGIN,
	SLOT_SPECIFICATION,
	SLOT_SIBLING,
	SLOT_LOW_PC,
	SLOT_HIGH_PC,
	SLOT_RANGES,
	SLOT_BYTE_SIZE,
	SLOT_DECL_LINE,
	SLOT_LANGUAGE,
	SLOT_STMT_LIST,
	SLOT_COMP_DIR,
	SLOT_STR_OFFSETS_BASE,
	SLOT_ADDR_BASE,
	SLOT_RANGES_BASE,
	SLOT_DWO_NAME,
	SLOT_DWO_ID,
	SLOT_COUNT,
	/* Of these it only matters that they are there. */
	SLOT_ENTRY_PC = SLOT_COUNT,
	SLOT_VALUE,
	SLOT_DECLARATION,
};

#define SLOT_BIT(slot) (1U << (slot))

/* What a DIE may mean to the index, as far as its abbreviation tells. */
enum role {
	ROLE_NONE,
	ROLE_SUBPROGRAM,
	ROLE_CODELESS, /* a subprogram without addresses, but with children */
	ROLE_INLINED,
	ROLE_VARIABLE,
	ROLE_TYPE,
};

/* Barren children hold nothing for the index, and DW_AT_sibling says where they end. */
enum children {
	CHILDREN_NONE,
	CHILDREN_NEEDED,
	CHILDREN_BARREN_IN_C, /* in other languages a type can hold functions and further types */
	CHILDREN_BARREN,
};

struct abbrev_step {
	int64_t constant; /* for DW_FORM_implicit_const */
	uint16_t gap; /* bytes to pass over first */
	uint16_t form;
	int8_t size;
	uint8_t slot;
};

struct abbrev {
	uint64_t code;
	uint32_t slots; /* SLOT_BIT of each one that its steps fill */
	uint32_t first_step;
	uint16_t step_count;
	uint16_t tail; /* bytes after the last step */
	int16_t size; /* of all the attributes, or FORM_VARIABLE */
	uint8_t role;
	uint8_t children;
};

struct abbrev_table {
	struct abbrev *abbrevs; /* by code */
	size_t count;
	struct abbrev_step *steps;
	size_t memory;
	bool refers_outside; /* to another unit of the same file */
	bool refers_to_supplement;
};

/* NULL when the table is damaged. */
struct abbrev_table *abbrev_table_read(struct cursor *cursor, struct form_sizes sizes);
void abbrev_table_free(struct abbrev_table *table);
const struct abbrev *abbrev_search(const struct abbrev_table *table, uint64_t code);

static inline const struct abbrev *abbrev_find(const struct abbrev_table *table, uint64_t code)
{
	if (G_LIKELY(code - 1 < table->count && table->abbrevs[code - 1].code == code))
		return &table->abbrevs[code - 1];
	return abbrev_search(table, code);
}
