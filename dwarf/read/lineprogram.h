/* Runs the program of a line table. */
#pragma once

#include "dwarf/read/lineheader.h"
#include "dwarf/read/linerow.h"

#define LINEPROGRAM_MAX_ROWS (1U << 24)

/*
 * The rows of the sequences that start in code of `file`, as linetab_rows() gives them. Sets
 * `complete` to false when damage or a limit left some out. Free the result with g_free().
 */
struct line_row *lineprogram_run(const struct lineheader *header, const struct elffile *file,
				 size_t *count, bool *complete);
