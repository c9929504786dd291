/* The table of C, which also serves assembler and any language that has none. */
#include "dwarf/lang/language.h"

const struct language c_language = {
	.name = "C",
	.has_inline_wrappers = true,
	.follows_c_convention = true,
	.has_type_keywords = true,
};
