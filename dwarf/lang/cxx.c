/* The table of C++. */
#include "dwarf/lang/language.h"

#include <dwarf.h>

/* From dwarfstd.org/languages.html; elfutils 0.188 has no names for these. */
enum {
	LANG_CXX_17 = 0x2a,
	LANG_CXX_20 = 0x2b,
	LANG_CXX_23 = 0x3a,
};

const struct language cxx_language = {
	.name = "C++",
	.dwarf_codes = (const uint16_t[]){ DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03,
					   DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14,
					   LANG_CXX_17, LANG_CXX_20, LANG_CXX_23, 0 },
	.has_namespaces = true,
	.has_one_definition = true,
	.has_class_scopes = true,
	.has_parameter_packs = true,
	.follows_c_convention = true,
	.has_constructor_variants = true,
	.has_exceptions = true,
	.has_coroutines = true,
	.has_type_keywords = true,
	.has_nontrivial_classes = true,
};
