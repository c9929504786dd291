#include "dwarf/lang/languages.h"

static const struct language *const languages[] = { &cxx_language, &rust_language, &go_language,
						    &fortran_language };

const struct language *languages_find(int dwarf_code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(languages); i++)
		for (const uint16_t *code = languages[i]->dwarf_codes; *code; code++)
			if (*code == dwarf_code)
				return languages[i];
	return &c_language;
}
