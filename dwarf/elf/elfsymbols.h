/* One symbol table of an ELF file, whose symbols are read one by one. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/elf/elffile.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC, /* its address is that of the resolver */
	SYMBOL_DATA,
	SYMBOL_IMPORTED,
	SYMBOL_OTHER, /* of a file, a section or a label; it has no name here */
};

struct symbol {
	const char *name; /* without its version */
	const char *version; /* NULL when it has none */
	uint64_t address; /* of the code: not of a ppc64 descriptor, and without the Thumb bit */
	uint32_t size;
	uint8_t kind; /* enum symbol_kind */
	uint8_t local_entry; /* ELFv2: how far in callers from the same module enter */
	bool is_global : 1;
	bool is_old_version : 1;
	bool is_thumb : 1;
};

struct elfsymbols {
	const struct elffile *file, *main;
	const struct machine *machine;
	size_t count;
	/* The table itself, if a symbol's address is just its st_value. Else NULL. */
	const Elf64_Sym *plain;
	struct bytes names; /* ends in a zero */
	Elf_Data *symbols, *extended_sections, *versions;
	GHashTable *version_names; /* NULL when `main` has no versions */
	GStringChunk *copies;
};

/*
 * `main` has the contents that a debug file lacks. Names are borrowed from `file`, or kept in
 * `copies`. False when there is no table of this type that can be read.
 */
bool elfsymbols_open(struct elfsymbols *table, const struct elffile *file,
		     const struct elffile *main, unsigned type, GStringChunk *copies);
void elfsymbols_close(struct elfsymbols *table);
void elfsymbols_read(const struct elfsymbols *table, size_t number, struct symbol *symbol);
