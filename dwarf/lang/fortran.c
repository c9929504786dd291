/* The table of Fortran. */
#include "dwarf/lang/language.h"

#include <dwarf.h>

/* From dwarfstd.org/languages.html; elfutils 0.188 has no names for these. */
enum {
	LANG_FORTRAN_18 = 0x2d,
	LANG_FORTRAN_23 = 0x41,
};

/* Arguments go by reference although their DIEs have the plain types, so C's convention is no
 * guide. */
const struct language fortran_language = {
	.name = "Fortran",
	.dwarf_codes = (const uint16_t[]){ DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95,
					   DW_LANG_Fortran03, DW_LANG_Fortran08, LANG_FORTRAN_18,
					   LANG_FORTRAN_23, 0 },
	.has_type_keywords = true,
	.first_index = 1,
	.is_column_major = true,
};
