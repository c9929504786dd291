/* Writes the DWARF line table of one unit, from the lists of its Go functions. */
#pragma once

#include "dwarf/go/pclntab.h"

struct line_writer;

struct line_writer *line_writer_new(const struct pclntab *table);
void line_writer_free(struct line_writer *writer);

/* The DWARF number of the file that the instruction at `position` is from. 0 when unknown. */
unsigned line_writer_file_at(struct line_writer *writer, const struct pclntab_function *function,
			     GArray *const *lists, uint32_t position);
/* `lists` are all of the function's, by enum pclntab_list. */
void line_writer_add(struct line_writer *writer, const struct pclntab_function *function,
		     GArray *const *lists, uint32_t size);
/* Appends the table to .debug_line, and starts the next. .debug_line_str is the table's `files`. */
void line_writer_flush(struct line_writer *writer, GString *section);
