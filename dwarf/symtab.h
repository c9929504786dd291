/* A binary's symbols, from all of its tables. */
#pragma once

#include "dwarf/machine.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC, /* its address is that of the resolver */
	SYMBOL_DATA,
	SYMBOL_IMPORTED,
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

struct symtab;

struct symtab *symtab_new(void);
void symtab_free(struct symtab *symtab);
/* Names are borrowed from `file`. `main` has the contents that a debug file lacks. */
void symtab_read(struct symtab *symtab, const struct elffile *file, const struct elffile *main,
		 unsigned table_type);
/* Copies the name. */
void symtab_add(struct symtab *symtab, struct symbol symbol);

const struct symbol *symtab_all(const struct symtab *symtab, size_t *count);

/* For a loop over all symbols that reads their names, which lie in no particular order. */
static inline void symtab_prefetch_name(const struct symbol *all, size_t count, size_t position)
{
	__builtin_prefetch(all[MIN(position + 16, count - 1)].name);
}

/* Of struct symbol: those with `text` somewhere in their name, in the order of the table. */
GPtrArray *symtab_containing(const struct symtab *symtab, const char *text);
/* A defined symbol of this name, or NULL. `count`, if not NULL, gets how many places have it. */
const struct symbol *symtab_named(struct symtab *symtab, const char *name, unsigned *count);
/* The function that holds `address`, or NULL. Without a size, one reaches to the next. */
const struct symbol *symtab_function_at(struct symtab *symtab, uint64_t address);
const struct symbol *symtab_data_at(const struct symtab *symtab, uint64_t address);
/* Where the function ends, or 0 when nothing says. */
uint64_t symtab_end_of(struct symtab *symtab, const struct symbol *symbol);
