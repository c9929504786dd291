/* What the index must answer, found the slow and plain way: libdw visits every DIE. */
#pragma once

#include "dwarf/elf/elffile.h"
#include "dwarf/index/index.h"

struct oracle_range {
	uint64_t start, end;
	die_ref die;
};

struct oracle_unit {
	die_ref root;
	Dwarf_Die die; /* the one with the line table: for a split unit, its skeleton */
};

struct oracle {
	/* Key -> GArray, as the index gives it. Keys of mere declarations have an empty one. */
	GHashTable *functions, *variables, *types;
	GArray *ranges; /* of struct oracle_range */
	GArray *units; /* of struct oracle_unit: those with code */
};

void oracle_walk(struct oracle *oracle, Dwarf *dwarf, const struct elffile *file);
void oracle_clear(struct oracle *oracle);
