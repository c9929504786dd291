/*
 * One unit's line table. libdw sorts all rows into one list, where those of functions that the
 * linker dropped overlay real code, and it does not count views. So the program is decoded here.
 */
#pragma once

#include "dwarf/read/linerow.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elffile;
struct linetab;
struct sections;

struct source_file {
	const char *name; /* relative to `directory` where it lies below it, else as `path` */
	const char *path; /* with the compile directory, and without "." and ".." where possible */
	const char *directory; /* of the compilation; may be empty */
};

/* Without "." and ".." where possible, as in a struct source_file. */
char *linetab_clean_path(const char *path);

/* NULL when there is no such file. DWARF 5 numbers files from 0, earlier versions from 1. */
const struct source_file *linetab_file(struct linetab *table, uint64_t number);
/* One more than the highest file number. */
size_t linetab_file_count(const struct linetab *table);

/* The live sequences, each in program order, sorted by their first address. Decoded on first use.
 */
const struct line_row *linetab_rows(struct linetab *table, size_t *count);
/* A part of those, which has all from `start` up to `end`. */
const struct line_row *linetab_rows_around(struct linetab *table, uint64_t start, uint64_t end,
					   size_t *count);
/* For a table whose rows will be needed: if it is long, another thread begins on it. */
void linetab_scan_ahead(struct linetab *table);
/* False when damage has left rows out of what linetab_rows() gave. */
bool linetab_is_complete(struct linetab *table);

/* Where a table is. All of it is borrowed. */
struct linetab_source {
	const struct elffile *file; /* tells what is code */
	const struct sections *sections, *alt;
	uint64_t offset;
	const char *directory; /* DW_AT_comp_dir, or NULL */
};

/* Reads the header alone. NULL when that is damaged. */
struct linetab *linetab_open(const struct linetab_source *source);
void linetab_free(struct linetab *table);
