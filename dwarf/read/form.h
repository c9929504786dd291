/* How DWARF encodes an attribute's value. */
#pragma once

#include "dwarf/base/cursor.h"

#include <dwarf.h>

/* What the sizes of forms depend on. */
struct form_sizes {
	uint8_t version, address, offset;
};

#define FORM_VARIABLE (-1)

/* FORM_VARIABLE when the value itself tells, and for a form that does not exist. */
int form_size(unsigned form, struct form_sizes sizes);
/*
 * Reads a value as the number that is stored: a constant, address, offset or index. Blocks and
 * inline strings are passed over, and give 0. An unknown form fails the cursor.
 */
uint64_t form_read(struct cursor *cursor, unsigned form, struct form_sizes sizes);
bool form_is_address(unsigned form);

/* Such a reference counts from the start of its own unit. */
static inline bool form_is_local_reference(unsigned form)
{
	return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}
