/*
 * An abbreviation, compiled for scanning: a short program that stops only at the attributes which
 * the index wants, and at those whose size varies.
 */
#pragma once

#include "dwarf/read/form.h"

#include <obstack.h>

#define ABBREV_MAX_ATTRIBUTES 256

enum slot {
	SLOT_NONE,
	SLOT_NAME,
	SLOT_LINKAGE_NAME,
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

/* What of a DIE can vary in size. */
enum variety {
	VARIETY_NONE,
	VARIETY_ONE_BLOCK, /* a single DW_FORM_exprloc */
	VARIETY_ANY,
};

struct abbrev_step {
	int64_t constant; /* for the forms that take no bytes */
	uint64_t mask; /* of the value's bytes in a little-endian word */
	uint16_t at; /* how many bytes of fixed size come before it */
	uint16_t form;
	int8_t size;
	uint8_t slot;
};

#define ABBREV_UNBOUNDED SIZE_MAX

struct abbrev {
	uint32_t slots; /* SLOT_BIT of each one that its steps fill */
	/* The bytes of a DIE that loading its slots in place takes; unbounded if that is
	 * impossible. */
	size_t reach;
	/*
	 * For a type: DIEs that have one seed, and agree under the masks in their first two words,
	 * have the same name, size and line. The seed is 0 when those are not all in there.
	 */
	uint64_t identity_seed, identity_masks[2];
	uint16_t fixed_size; /* of the attributes whose size does not vary */
	uint16_t block_at; /* with VARIETY_ONE_BLOCK */
	uint16_t step_count;
	uint8_t variety, role, children;
	bool refers_outside; /* to another unit of the same file */
	bool refers_to_supplement;
	uint8_t step_of[SLOT_COUNT];
	struct abbrev_step steps[];
};

/* Compiles the abbreviation that follows its code, onto `memory`. NULL when it is damaged. */
const struct abbrev *abbrev_compile(struct cursor *cursor, struct form_sizes sizes,
				    struct obstack *memory);
