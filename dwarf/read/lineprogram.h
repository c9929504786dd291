/* Runs the program of a line table. */
#pragma once

#include "dwarf/read/lineheader.h"
#include "dwarf/read/linerow.h"

#define LINEPROGRAM_MAX_ROWS (1U << 24)

struct lineprogram;

/* Finds the sequences that start in code of `file`. `header` must outlive it. */
struct lineprogram *lineprogram_scan(const struct lineheader *header, const struct elffile *file);
void lineprogram_free(struct lineprogram *program);
/* False when damage or a limit has left some out. */
bool lineprogram_is_complete(const struct lineprogram *program);
/*
 * At least the rows from `start` up to `end`, as linetab_rows() gives them. The scan stores no
 * rows, and only the part of the program that has these is run a second time.
 */
const struct line_row *lineprogram_rows(struct lineprogram *program, uint64_t start, uint64_t end,
					size_t *count);
