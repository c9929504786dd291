/*
 * Go's table, written anew as DWARF and symbols, so that all the rest of probe serves a stripped Go
 * program as it serves any other. It differs from what Go's linker would have written:
 *
 * - There are no variables or types.
 * - The table does not mark statements, so every row claims to be one.
 * - It does not name a function whose inlined copies have left no code. So every function but
 *   assembly has an abstract origin, which means that it may have been inlined.
 */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/go/pclntab.h"

enum translation_section {
	TRANSLATION_INFO,
	TRANSLATION_ABBREV,
	TRANSLATION_STR, /* also the names of the symbols */
	TRANSLATION_LINE,
	TRANSLATION_LINE_STR,
	TRANSLATION_RNGLISTS,
	TRANSLATION_FRAME,
	TRANSLATION_SYMTAB,
	TRANSLATION_SECTION_COUNT,
};

/* The number of the ELF section that the symbols say they are in. */
#define TRANSLATION_TEXT_SECTION 1

struct translation {
	GString *sections[TRANSLATION_SECTION_COUNT];
};

/* The result is to be cleared either way. A message completes "the table ...". */
bool translation_make(const struct pclntab *table, const struct machine *machine,
		      struct translation *translation, GError **error);
void translation_clear(struct translation *translation);
typedef struct translation translation;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(translation, translation_clear)
