/*
 * The line of an address that no function's DIE covers: in assembly, in a function that gcc has
 * folded with an equal one, or in one built with clang's -gline-tables-only.
 */
#pragma once

#include "dwarf/binary/die.h"

/* NULL when no line table has the address. The first call opens every unit. */
const struct source_file *unit_line_at(struct binary *binary, uint64_t address, unsigned *line);
