/* The table of C++. */
#include "dwarf/lang/cxx_library.h"

#include <dwarf.h>

/* From dwarfstd.org/languages.html; elfutils 0.188 has no names for these. */
enum {
	LANG_CXX_17 = 0x2a,
	LANG_CXX_20 = 0x2b,
	LANG_CXX_23 = 0x3a,
};

/* Leaves out the libraries' inline namespaces, and template arguments that are the defaults. */
static char *shorten(const char *name)
{
	/* clang-format off */
	return language_rewrite(name, (const char *const[]){
		"std::__(cxx11|1|ndk1)::", "std::",
		" >", ">",
		", std::(?:allocator|char_traits|less|hash|equal_to|default_delete)(<(?:[^<>]++|(?1))*>)>", ">",
		"std::basic_(string|string_view)<char>", "std::\\1",
		"std::basic_(string|string_view)<wchar_t>", "std::w\\1",
		", (18446744073709551615|4294967295)U?L?>", ">",
		NULL });
	/* clang-format on */
}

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
	.read_sequence = cxx_library_sequence,
	.dereference = cxx_library_dereference,
	.prettify = cxx_library_prettify,
	.array_notation = &(const struct notation){ "{", ", ", .close = "}" },
	.shorten = shorten,
};
