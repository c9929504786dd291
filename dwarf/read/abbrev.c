#include "dwarf/read/abbrev.h"

#include "dwarf/base/hash.h"

#define NAMING_SLOTS (SLOT_BIT(SLOT_NAME) | SLOT_BIT(SLOT_ORIGIN) | SLOT_BIT(SLOT_SPECIFICATION))

static enum slot slot_of(uint64_t attribute)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = SLOT_NAME,
		[DW_AT_linkage_name] = SLOT_LINKAGE_NAME,
		[DW_AT_abstract_origin] = SLOT_ORIGIN,
		[DW_AT_specification] = SLOT_SPECIFICATION,
		[DW_AT_sibling] = SLOT_SIBLING,
		[DW_AT_low_pc] = SLOT_LOW_PC,
		[DW_AT_high_pc] = SLOT_HIGH_PC,
		[DW_AT_ranges] = SLOT_RANGES,
		[DW_AT_byte_size] = SLOT_BYTE_SIZE,
		[DW_AT_decl_line] = SLOT_DECL_LINE,
		[DW_AT_language] = SLOT_LANGUAGE,
		[DW_AT_stmt_list] = SLOT_STMT_LIST,
		[DW_AT_comp_dir] = SLOT_COMP_DIR,
		[DW_AT_str_offsets_base] = SLOT_STR_OFFSETS_BASE,
		[DW_AT_addr_base] = SLOT_ADDR_BASE,
		[DW_AT_rnglists_base] = SLOT_RANGES_BASE,
		[DW_AT_dwo_name] = SLOT_DWO_NAME,
		[DW_AT_entry_pc] = SLOT_ENTRY_PC,
		[DW_AT_location] = SLOT_VALUE,
		[DW_AT_const_value] = SLOT_VALUE,
		[DW_AT_declaration] = SLOT_DECLARATION,
	};

	if (attribute < G_N_ELEMENTS(standard))
		return standard[attribute];
	switch (attribute) {
	case DW_AT_GNU_addr_base:
		return SLOT_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return SLOT_RANGES_BASE;
	case DW_AT_GNU_dwo_name:
		return SLOT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return SLOT_DWO_ID;
	default:
		return SLOT_NONE;
	}
}

/* The slots whose values the scanner reads from a DIE with this tag. */
static uint32_t slots_of_use(uint64_t tag)
{
	switch (tag) {
	case DW_TAG_compile_unit:
	case DW_TAG_partial_unit:
	case DW_TAG_skeleton_unit:
	case DW_TAG_type_unit:
		return SLOT_BIT(SLOT_COUNT) - 1 - SLOT_BIT(SLOT_NONE);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return NAMING_SLOTS | SLOT_BIT(SLOT_SIBLING) | SLOT_BIT(SLOT_BYTE_SIZE) |
		       SLOT_BIT(SLOT_DECL_LINE);
	case DW_TAG_subprogram:
		return NAMING_SLOTS | SLOT_BIT(SLOT_SIBLING) | SLOT_BIT(SLOT_LOW_PC) |
		       SLOT_BIT(SLOT_HIGH_PC) | SLOT_BIT(SLOT_RANGES) | SLOT_BIT(SLOT_LINKAGE_NAME);
	case DW_TAG_enumeration_type:
	case DW_TAG_array_type:
	case DW_TAG_subroutine_type:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
		return SLOT_BIT(SLOT_SIBLING);
	default:
		return NAMING_SLOTS;
	}
}

static bool is_aggregate(uint64_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* `slots` are all that the DIE has. */
static enum role role_of(uint64_t tag, uint32_t slots, bool has_children)
{
	const uint32_t code = SLOT_BIT(SLOT_LOW_PC) | SLOT_BIT(SLOT_RANGES);

	if (tag == DW_TAG_subprogram)
		return slots & code ? ROLE_SUBPROGRAM : has_children ? ROLE_CODELESS : ROLE_NONE;
	if (tag == DW_TAG_inlined_subroutine && (slots & (code | SLOT_BIT(SLOT_ENTRY_PC))))
		return ROLE_INLINED;
	if (tag == DW_TAG_variable && (slots & SLOT_BIT(SLOT_VALUE)))
		return ROLE_VARIABLE;
	if (is_aggregate(tag) && (slots & NAMING_SLOTS) && (slots & SLOT_BIT(SLOT_BYTE_SIZE)) &&
	    !(slots & SLOT_BIT(SLOT_DECLARATION)))
		return ROLE_TYPE;
	return ROLE_NONE;
}

static bool is_always_barren(uint64_t tag)
{
	return tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type ||
	       tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
}

static enum children children_of(uint64_t tag, uint32_t slots)
{
	if (!(slots & SLOT_BIT(SLOT_SIBLING)))
		return CHILDREN_NEEDED;
	if (is_always_barren(tag))
		return CHILDREN_BARREN;
	if (is_aggregate(tag) || tag == DW_TAG_enumeration_type ||
	    (tag == DW_TAG_subprogram && (slots & SLOT_BIT(SLOT_DECLARATION))))
		return CHILDREN_BARREN_IN_C;
	return CHILDREN_NEEDED;
}

/* Where an attribute ends that is read as one word from its place, before the DIE is walked. */
static size_t reach_of(const struct abbrev *abbrev, const struct abbrev_step *step)
{
	bool is_word = step->size >= 0 && step->size <= (int)sizeof(uint64_t);

	return abbrev->variety == VARIETY_NONE && is_word ? step->at + sizeof(uint64_t)
							  : ABBREV_UNBOUNDED;
}

static void add_attribute(struct abbrev *abbrev, struct abbrev_step *steps, struct abbrev_step step)
{
	const unsigned form = step.form;

	abbrev->refers_outside |=
		form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect;
	abbrev->refers_to_supplement |= form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
	step.at = abbrev->fixed_size;
	if (step.slot != SLOT_NONE) {
		abbrev->slots |= SLOT_BIT(step.slot);
		abbrev->step_of[step.slot] = abbrev->step_count;
		abbrev->reach = MAX(abbrev->reach, reach_of(abbrev, &step));
	}
	if (step.size == FORM_VARIABLE) {
		abbrev->block_at = step.at;
		abbrev->variety = abbrev->variety == VARIETY_NONE && form == DW_FORM_exprloc
					  ? VARIETY_ONE_BLOCK
					  : VARIETY_ANY;
	} else {
		abbrev->fixed_size += step.size;
		step.mask = step.size < (int)sizeof(step.mask) ? (1ULL << 8 * step.size) - 1
							       : UINT64_MAX;
	}
	if (step.slot != SLOT_NONE || step.size == FORM_VARIABLE)
		steps[abbrev->step_count++] = step;
}

static void plan_identity(struct abbrev *abbrev, const struct abbrev_step *steps)
{
	uint8_t masks[sizeof(abbrev->identity_masks)] = { 0 };
	uint64_t seed = 0;

	if (abbrev->reach == ABBREV_UNBOUNDED || !(abbrev->slots & SLOT_BIT(SLOT_NAME)) ||
	    steps[abbrev->step_of[SLOT_NAME]].form != DW_FORM_strp)
		return;
	for (const struct abbrev_step *step = steps; step < steps + abbrev->step_count; step++) {
		if (step->slot != SLOT_NAME && step->slot != SLOT_BYTE_SIZE &&
		    step->slot != SLOT_DECL_LINE)
			continue;
		if (step->at + (size_t)step->size > sizeof(masks))
			return;
		memset(masks + step->at, UINT8_MAX, step->size);
		seed = hash_mix(hash_mix(seed, step->slot << 16 | step->at << 8 | step->size),
				step->constant);
	}
	memcpy(abbrev->identity_masks, masks, sizeof(masks));
	abbrev->identity_seed = seed;
}

/* obstack_finish() aligns a pointer by its distance from NULL, which clang's UBSan reports. */
__attribute__((no_sanitize("pointer-overflow"))) static const struct abbrev *
keep(struct obstack *memory, const struct abbrev *abbrev, const struct abbrev_step *steps)
{
	obstack_grow(memory, abbrev, offsetof(struct abbrev, steps));
	obstack_grow(memory, steps, abbrev->step_count * sizeof(steps[0]));
	return obstack_finish(memory);
}

const struct abbrev *abbrev_compile(struct cursor *cursor, struct form_sizes sizes,
				    struct obstack *memory)
{
	const uint64_t tag = cursor_uleb(cursor);
	const bool has_children = cursor_byte(cursor) == DW_CHILDREN_yes;
	struct abbrev abbrev = { .reach = cursor->big_endian ? ABBREV_UNBOUNDED : 0 };
	struct abbrev_step steps[ABBREV_MAX_ATTRIBUTES];
	uint32_t slots = 0;

	for (unsigned count = 0;; count++) {
		const uint64_t attribute = cursor_uleb(cursor), form = cursor_uleb(cursor);
		const enum slot slot = slot_of(attribute);
		struct abbrev_step step = { .form = MIN(form, UINT16_MAX),
					    .constant = form == DW_FORM_flag_present };

		if (cursor->failed || count == ABBREV_MAX_ATTRIBUTES)
			return NULL;
		if (!attribute && !form)
			break;
		if (form == DW_FORM_implicit_const)
			step.constant = cursor_sleb(cursor);
		step.size = (int8_t)form_size(step.form, sizes);
		/* Of an attribute that is there twice, libdw takes the first. */
		step.slot = SLOT_BIT(slot) & slots_of_use(tag) & ~slots ? slot : SLOT_NONE;
		slots |= SLOT_BIT(slot);
		add_attribute(&abbrev, steps, step);
	}
	abbrev.role = role_of(tag, slots, has_children);
	abbrev.children = has_children ? children_of(tag, slots) : CHILDREN_NONE;
	if (abbrev.role == ROLE_TYPE)
		plan_identity(&abbrev, steps);
	return keep(memory, &abbrev, steps);
}
