/* The supplementary file of DWARF 5, which `dwz -5` writes in place of GNU's alternate file. */
#pragma once

#include "dwarf/read/sections.h"

/* What a file's .debug_sup says. */
struct supplement {
	const char *path; /* NULL without that section; empty in the supplementary file itself */
	struct bytes checksum; /* which the two have in common */
};

struct supplement supplement_of(const struct elffile *file);
/*
 * elfutils 0.188 looks a DW_FORM_ref_sup4 up in the wrong file, also inside its own functions. So
 * the abbreviations get DW_FORM_GNU_ref_alt in its place, which has the same data but a longer
 * code, and the units are pointed to where their tables then are.
 */
bool supplement_use_gnu_forms(struct sections *sections, GError **error);
