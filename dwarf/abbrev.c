#include "dwarf/abbrev.h"

#include <stdlib.h>

#define MAX_STEPS (1U << 22)
#define MAX_ABBREVS (1U << 20)

static enum slot slot_of(uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_name:
		return SLOT_NAME;
	case DW_AT_abstract_origin:
		return SLOT_ORIGIN;
	case DW_AT_specification:
		return SLOT_SPECIFICATION;
	case DW_AT_sibling:
		return SLOT_SIBLING;
	case DW_AT_low_pc:
		return SLOT_LOW_PC;
	case DW_AT_high_pc:
		return SLOT_HIGH_PC;
	case DW_AT_ranges:
		return SLOT_RANGES;
	case DW_AT_byte_size:
		return SLOT_BYTE_SIZE;
	case DW_AT_decl_line:
		return SLOT_DECL_LINE;
	case DW_AT_language:
		return SLOT_LANGUAGE;
	case DW_AT_stmt_list:
		return SLOT_STMT_LIST;
	case DW_AT_comp_dir:
		return SLOT_COMP_DIR;
	case DW_AT_str_offsets_base:
		return SLOT_STR_OFFSETS_BASE;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return SLOT_ADDR_BASE;
	case DW_AT_rnglists_base:
	case DW_AT_GNU_ranges_base:
		return SLOT_RANGES_BASE;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return SLOT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return SLOT_DWO_ID;
	case DW_AT_entry_pc:
		return SLOT_ENTRY_PC;
	case DW_AT_location:
	case DW_AT_const_value:
		return SLOT_VALUE;
	case DW_AT_declaration:
		return SLOT_DECLARATION;
	default:
		return SLOT_NONE;
	}
}

static bool is_aggregate(uint64_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static enum role role_of(uint64_t tag, const struct abbrev *abbrev)
{
	const uint32_t code =
		SLOT_BIT(SLOT_LOW_PC) | SLOT_BIT(SLOT_RANGES) | SLOT_BIT(SLOT_ENTRY_PC);
	const uint32_t slots = abbrev->slots;

	if (tag == DW_TAG_subprogram)
		return ROLE_SUBPROGRAM;
	if (tag == DW_TAG_inlined_subroutine && (slots & code))
		return ROLE_INLINED;
	if (tag == DW_TAG_variable && (slots & SLOT_BIT(SLOT_VALUE)))
		return ROLE_VARIABLE;
	if (is_aggregate(tag) && (slots & SLOT_BIT(SLOT_BYTE_SIZE)) &&
	    !(slots & SLOT_BIT(SLOT_DECLARATION)))
		return ROLE_TYPE;
	if ((tag == DW_TAG_enumeration_type || tag == DW_TAG_subroutine_type) &&
	    abbrev->has_children && (slots & SLOT_BIT(SLOT_SIBLING)))
		return ROLE_OTHER_TYPE;
	return ROLE_NONE;
}

static void note_form(struct abbrev_table *table, uint64_t form)
{
	if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
		table->refers_outside = true;
	else if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		table->refers_to_supplement = true;
}

static bool compile(struct cursor *cursor, struct form_sizes sizes, struct abbrev_table *table,
		    struct abbrev *abbrev, struct abbrev_step steps[ABBREV_MAX_ATTRIBUTES])
{
	for (unsigned count = 0; count < ABBREV_MAX_ATTRIBUTES; count++) {
		uint64_t attribute = cursor_uleb(cursor), form = cursor_uleb(cursor);

		if ((!attribute && !form) || form > UINT16_MAX)
			return !form && !cursor->failed;

		int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(cursor) : 0;
		int size = form_size(form, sizes);
		enum slot slot = slot_of(attribute);

		/* Of an attribute that is there twice, libdw takes the first. */
		if (abbrev->slots & SLOT_BIT(slot))
			slot = SLOT_NONE;
		abbrev->slots |= SLOT_BIT(slot);
		note_form(table, form);
		if (size == FORM_VARIABLE || abbrev->size == FORM_VARIABLE)
			abbrev->size = FORM_VARIABLE;
		else
			abbrev->size = (int16_t)(abbrev->size + size);
		if (size != FORM_VARIABLE && slot >= SLOT_COUNT) {
			abbrev->tail += size;
			continue;
		}
		steps[abbrev->step_count++] =
			(struct abbrev_step){ constant, abbrev->tail, form, (int8_t)size, slot };
		abbrev->tail = 0;
	}
	return false;
}

static int compare_codes(const void *left, const void *right)
{
	const struct abbrev *a = left, *b = right;

	return (a->code > b->code) - (a->code < b->code);
}

struct abbrev_table *abbrev_table_read(struct cursor *cursor, struct form_sizes sizes)
{
	g_autoptr(GArray) abbrevs = g_array_sized_new(false, false, sizeof(struct abbrev), 128);
	g_autoptr(GArray) steps = g_array_sized_new(false, false, sizeof(struct abbrev_step), 512);
	struct abbrev_table table = { 0 };
	bool in_order = true;

	for (uint64_t code; cursor_left(cursor) && (code = cursor_uleb(cursor));) {
		struct abbrev_step program[ABBREV_MAX_ATTRIBUTES];
		struct abbrev abbrev = { .code = code, .first_step = steps->len };
		uint64_t tag = cursor_uleb(cursor);

		abbrev.has_children = cursor_byte(cursor) == DW_CHILDREN_yes;
		if (!compile(cursor, sizes, &table, &abbrev, program) || steps->len > MAX_STEPS ||
		    abbrevs->len > MAX_ABBREVS)
			return NULL;
		abbrev.role = role_of(tag, &abbrev);
		g_array_append_vals(steps, program, abbrev.step_count);
		g_array_append_val(abbrevs, abbrev);
		in_order = in_order && code == abbrevs->len;
	}
	if (cursor->failed)
		return NULL;
	if (!in_order)
		g_array_sort(abbrevs, compare_codes);
	table.count = abbrevs->len;
	table.memory = sizeof(struct abbrev) * MAX(abbrevs->len, 128) +
		       sizeof(struct abbrev_step) * MAX(steps->len, 512);
	table.abbrevs = g_array_steal(abbrevs, NULL);
	table.steps = g_array_steal(steps, NULL);
	return g_memdup2(&table, sizeof(table));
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
