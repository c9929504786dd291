#include "dwarf/abbrev.h"

#include <stdlib.h>

#define MAX_STEPS (1U << 22)
#define MAX_ABBREVS (1U << 20)

#define COMMON_FORMS (DW_FORM_addrx4 + 1)

/* A kernel has millions of attributes in its tables, too many for a switch on each. */
struct compiler {
	struct cursor cursor;
	struct form_sizes sizes;
	int8_t common_sizes[COMMON_FORMS];
	uint64_t common_forms_seen; /* a bit for each */
};

static enum slot slot_of(uint64_t attribute)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = SLOT_NAME,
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
	const uint32_t naming =
		SLOT_BIT(SLOT_NAME) | SLOT_BIT(SLOT_ORIGIN) | SLOT_BIT(SLOT_SPECIFICATION);

	switch (tag) {
	case DW_TAG_compile_unit:
	case DW_TAG_partial_unit:
	case DW_TAG_skeleton_unit:
	case DW_TAG_type_unit:
		return SLOT_BIT(SLOT_COUNT) - 1 - SLOT_BIT(SLOT_NONE);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return naming | SLOT_BIT(SLOT_SIBLING) | SLOT_BIT(SLOT_BYTE_SIZE) |
		       SLOT_BIT(SLOT_DECL_LINE);
	case DW_TAG_subprogram:
		return naming | SLOT_BIT(SLOT_SIBLING) | SLOT_BIT(SLOT_LOW_PC) |
		       SLOT_BIT(SLOT_HIGH_PC) | SLOT_BIT(SLOT_RANGES);
	case DW_TAG_enumeration_type:
	case DW_TAG_array_type:
	case DW_TAG_subroutine_type:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
		return SLOT_BIT(SLOT_SIBLING);
	default:
		return naming;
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
	if (is_aggregate(tag) && (slots & SLOT_BIT(SLOT_BYTE_SIZE)) &&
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

static int size_of(struct compiler *compiler, uint64_t form)
{
	if (form >= COMMON_FORMS)
		return form_size(form, compiler->sizes);
	compiler->common_forms_seen |= 1ULL << form;
	return compiler->common_sizes[form];
}

/* Compiles the abbreviation that follows its code. */
static bool compile(struct compiler *compiler, struct abbrev *abbrev,
		    struct abbrev_step steps[ABBREV_MAX_ATTRIBUTES])
{
	struct cursor cursor = compiler->cursor;
	const uint64_t tag = cursor_uleb(&cursor);
	const bool has_children = cursor_byte(&cursor) == DW_CHILDREN_yes;
	const uint32_t useful = slots_of_use(tag);
	unsigned count = 0, step_count = 0, gap = 0, total = 0;
	uint32_t slots = 0;
	bool varies = false;

	for (; count < ABBREV_MAX_ATTRIBUTES; count++) {
		uint64_t attribute = cursor_uleb(&cursor), form = cursor_uleb(&cursor);

		if (!attribute && !form)
			break;
		form = MIN(form, UINT16_MAX);

		int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(&cursor) : 0;
		int size = size_of(compiler, form);
		enum slot slot = slot_of(attribute);
		/* Of an attribute that is there twice, libdw takes the first. */
		bool wanted = SLOT_BIT(slot) & useful & ~slots;
		bool stops = wanted | (size == FORM_VARIABLE);

		steps[step_count] = (struct abbrev_step){ constant, gap, form, (int8_t)size,
							  wanted ? slot : SLOT_NONE };
		step_count += stops;
		gap = stops ? 0 : gap + size;
		slots |= SLOT_BIT(slot);
		varies |= size == FORM_VARIABLE;
		total += size;
	}
	compiler->cursor = cursor;
	abbrev->slots = slots & useful;
	abbrev->step_count = step_count;
	abbrev->tail = gap;
	abbrev->size = (int16_t)(varies ? FORM_VARIABLE : (int)total);
	abbrev->role = role_of(tag, slots, has_children);
	abbrev->children = has_children ? children_of(tag, slots) : CHILDREN_NONE;
	return count < ABBREV_MAX_ATTRIBUTES && !cursor.failed;
}

static int compare_codes(const void *left, const void *right)
{
	const struct abbrev *a = left, *b = right;

	return (a->code > b->code) - (a->code < b->code);
}

static bool compile_all(struct compiler *compiler, GArray *abbrevs, GArray *steps)
{
	bool in_order = true;

	for (uint64_t code;
	     cursor_left(&compiler->cursor) && (code = cursor_uleb(&compiler->cursor));) {
		struct abbrev_step program[ABBREV_MAX_ATTRIBUTES];
		struct abbrev abbrev = { .code = code, .first_step = steps->len };

		if (!compile(compiler, &abbrev, program) || steps->len > MAX_STEPS ||
		    abbrevs->len > MAX_ABBREVS)
			return false;
		g_array_append_vals(steps, program, abbrev.step_count);
		g_array_append_val(abbrevs, abbrev);
		in_order = in_order && code == abbrevs->len;
	}
	if (!in_order)
		g_array_sort(abbrevs, compare_codes);
	return !compiler->cursor.failed;
}

struct abbrev_table *abbrev_table_read(struct cursor *cursor, struct form_sizes sizes)
{
	const uint64_t outside =
		1ULL << DW_FORM_ref_addr | 1ULL << DW_FORM_ref_sig8 | 1ULL << DW_FORM_indirect;
	const uint64_t supplement = 1ULL << DW_FORM_ref_sup4 | 1ULL << DW_FORM_ref_sup8;
	g_autoptr(GArray) abbrevs = g_array_sized_new(false, false, sizeof(struct abbrev), 32);
	g_autoptr(GArray) steps = g_array_sized_new(false, false, sizeof(struct abbrev_step), 64);
	struct compiler compiler = { .cursor = *cursor, .sizes = sizes };

	for (unsigned form = 0; form < COMMON_FORMS; form++)
		compiler.common_sizes[form] = (int8_t)form_size(form, sizes);

	bool compiled = compile_all(&compiler, abbrevs, steps);

	*cursor = compiler.cursor;
	if (!compiled)
		return NULL;

	struct abbrev_table *table = g_new(struct abbrev_table, 1);

	table->count = abbrevs->len;
	table->memory = sizeof(struct abbrev) * MAX(abbrevs->len, 32) +
			sizeof(struct abbrev_step) * MAX(steps->len, 64);
	table->abbrevs = g_array_steal(abbrevs, NULL);
	table->steps = g_array_steal(steps, NULL);
	table->refers_outside = compiler.common_forms_seen & outside;
	table->refers_to_supplement = compiler.common_forms_seen & supplement;
	return table;
}

void abbrev_table_free(struct abbrev_table *table)
{
	g_free(table->abbrevs);
	g_free(table->steps);
	g_free(table);
}

const struct abbrev *abbrev_search(const struct abbrev_table *table, uint64_t code)
{
	const struct abbrev wanted = { .code = code };

	return bsearch(&wanted, table->abbrevs, table->count, sizeof(wanted), compare_codes);
}
