/*
 * Finding Go's table in a file. It has no symbol, and after an external link no section of its own.
 * But the runtime's variable `firstmoduledata` points to it, and also says what the table leaves
 * out: where the code, the records of inlined calls and the descriptors of types are.
 */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/elf/elffile.h"
#include "dwarf/go/pclntab.h"

struct moduledata {
	const struct elffile *file;
	const struct machine *machine;
	struct pclntab table;
	uint64_t types; /* an address in the section that has the descriptors */
};

bool moduledata_is_go(const struct elffile *file);
/* The result borrows from `file`. A message completes "the table ...". */
bool moduledata_find(const struct elffile *file, const struct machine *machine,
		     struct moduledata *module, GError **error);
/* Where a goroutine's id is in the runtime's `g`, by the descriptor of that type. */
bool moduledata_goid_offset(const struct moduledata *module, uint64_t *offset);
