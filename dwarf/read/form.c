#include "dwarf/read/form.h"

int form_size(unsigned form, struct form_sizes sizes)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return sizes.address;
	case DW_FORM_ref_addr:
		return sizes.version == 2 ? sizes.address : sizes.offset;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return sizes.offset;
	default:
		return FORM_VARIABLE;
	}
}

static uint64_t skip(struct cursor *cursor, uint64_t size)
{
	cursor_skip(cursor, size);
	return 0;
}

uint64_t form_read(struct cursor *cursor, unsigned form, struct form_sizes sizes)
{
	switch (form) {
	case DW_FORM_sdata:
		return cursor_sleb(cursor);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_uleb(cursor);
	case DW_FORM_string:
		cursor_string(cursor);
		return 0;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		return skip(cursor, cursor_uleb(cursor));
	case DW_FORM_block1:
		return skip(cursor, cursor_byte(cursor));
	case DW_FORM_block2:
		return skip(cursor, cursor_number(cursor, 2));
	case DW_FORM_block4:
		return skip(cursor, cursor_number(cursor, 4));
	case DW_FORM_data16:
		return skip(cursor, 16);
	case DW_FORM_flag_present:
		return 1;
	default:
		break;
	}

	int size = form_size(form, sizes);

	if (size != FORM_VARIABLE)
		return cursor_number(cursor, size);
	cursor_fail(cursor);
	return 0;
}

bool form_is_address(unsigned form)
{
	return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}
