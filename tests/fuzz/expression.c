/* Location expressions. An input is a variable's size in one byte, and then its location. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/explore.h"
#include "tests/support/sample.h"

/* What two bytes of LEB128 can say. */
#define MAX_SIZE (1 << 14)

enum {
	FUNCTION = SAMPLE_FIRST_FREE_CODE,
	PARAMETER,
	BASE_TYPE
};

static void put_abbreviations(GByteArray *abbrev)
{
	SAMPLE_PUT(abbrev, FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes, DW_AT_low_pc, DW_FORM_addr,
		   DW_AT_high_pc, DW_FORM_data1, DW_AT_frame_base, DW_FORM_exprloc, 0, 0);
	SAMPLE_PUT(abbrev, PARAMETER, DW_TAG_formal_parameter, DW_CHILDREN_no, DW_AT_name,
		   DW_FORM_string, DW_AT_type, DW_FORM_ref1, DW_AT_location, DW_FORM_exprloc, 0, 0);
	SAMPLE_PUT(abbrev, BASE_TYPE, DW_TAG_base_type, DW_CHILDREN_no, DW_AT_name, DW_FORM_string,
		   DW_AT_encoding, DW_FORM_data1, DW_AT_byte_size, DW_FORM_data1, 0, 0);
}

/* The DIEs that operations can refer to lie at small offsets, which mutations soon find. */
static void put_unit(struct sample *dwarf, uint8_t type_size, struct bytes location)
{
	GByteArray *info = dwarf->sections[SECTION_INFO];
	size_t unit = sample_begin_unit(dwarf);
	uint8_t type = info->len;

	SAMPLE_PUT(info, BASE_TYPE, 't', 0, DW_ATE_signed, type_size, FUNCTION);
	sample_put_number(info, SAMPLE_CODE, 8);
	SAMPLE_PUT(info, 16, 2, DW_OP_breg6, 16);
	SAMPLE_PUT(info, PARAMETER, 'a', 0, type, 1, DW_OP_reg5);
	SAMPLE_PUT(info, PARAMETER, 'b', 0, type, location.size | 0x80, location.size >> 7);
	g_byte_array_append(info, location.data, location.size);
	SAMPLE_PUT(info, 0);
	sample_end_unit(dwarf, unit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || size > MAX_SIZE)
		return 0;

	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	put_abbreviations(dwarf.sections[SECTION_ABBREV]);
	put_unit(&dwarf, data[0], (struct bytes){ data + 1, size - 1 });

	g_autoptr(binary) opened = explore_open(sample_image(&dwarf));
	struct function *function = function_at(opened, SAMPLE_CODE);

	g_assert_true(function && function->root);

	struct site *site = site_new(function, function->root, SITE_ENTRY, SAMPLE_CODE);

	explore_variables(site);
	site_free(site);
	return 0;
}
