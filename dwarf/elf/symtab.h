/*
 * A binary's symbols, from all of its tables. Reading a kernel's 180,000 would take half of a
 * query, so lookups go by the names and addresses in the file, and read only what they find.
 */
#pragma once

#include "dwarf/elf/elfsymbols.h"

struct symtab;

struct symtab *symtab_new(void);
void symtab_free(struct symtab *symtab);
/* Names are borrowed from `file`. `main` has the contents that a debug file lacks. */
void symtab_read(struct symtab *symtab, const struct elffile *file, const struct elffile *main,
		 unsigned table_type);
/* Copies the name. Not for a symtab that has read a table. */
void symtab_add(struct symtab *symtab, struct symbol symbol);

const struct symbol *symtab_all(struct symtab *symtab, size_t *count);

/* For a loop over all symbols that reads their names, which lie in no particular order. */
static inline void symtab_prefetch_name(const struct symbol *all, size_t count, size_t position)
{
	__builtin_prefetch(all[MIN(position + 16, count - 1)].name);
}

/* Of struct symbol: those with `text` somewhere in their name, in the order of the table. */
GPtrArray *symtab_containing(struct symtab *symtab, const char *text);
/* Likewise, the functions, not IFUNCs, that start at `address`, in no particular order. */
GPtrArray *symtab_starting_at(struct symtab *symtab, uint64_t address);
/* A defined symbol of this name, or NULL. `count`, if not NULL, gets how many places have it. */
const struct symbol *symtab_named(struct symtab *symtab, const char *name, unsigned *count);
/* For a table that is complete, and will be asked for names: another thread gets it ready. */
void symtab_hash_ahead(struct symtab *symtab);
/* The function that holds `address`, or NULL. Without a size, one reaches to the next. */
const struct symbol *symtab_function_at(struct symtab *symtab, uint64_t address);
const struct symbol *symtab_data_at(struct symtab *symtab, uint64_t address);
/* Where the function ends, or 0 when nothing says. */
uint64_t symtab_end_of(struct symtab *symtab, const struct symbol *symbol);
