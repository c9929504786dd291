/* A file's DWARF: its sections, inflated on demand, with libdw and the index on top of them. */
#pragma once

#include "dwarf/elf/elffile.h"
#include "dwarf/index/index.h"
#include "dwarf/read/linetab.h"

#include <elfutils/libdw.h>

struct debuginfo;

/*
 * Opens `file` with its dwz companion `alt`, which may be NULL, and builds or maps its index.
 * Both files are borrowed, and must outlive the result.
 */
struct debuginfo *debuginfo_open(struct elffile *file, struct elffile *alt, GError **error);
void debuginfo_free(struct debuginfo *info);

const struct index *debuginfo_index(const struct debuginfo *info);
/*
 * Why some units could not be read (a lost .dwo file, damage), or NULL when all were. An answer
 * may then lack sites.
 */
const char *debuginfo_gap(const struct debuginfo *info);

/* The linkage name of a function in the index, without opening its unit. NULL says nothing. */
const char *debuginfo_symbol(const struct debuginfo *info, const struct index_function *function);
/* One DIE always has the same `addr`, so that serves as its key. */
bool debuginfo_die(struct debuginfo *info, die_ref ref, Dwarf_Die *die);
/* The line table that file numbers in `unit` refer to: a split unit's is its skeleton's. Or NULL.
 */
struct linetab *debuginfo_lines(struct debuginfo *info, Dwarf_CU *unit);
/*
 * The section with the location lists of `unit`. libdw may read a location list only after this
 * call, which inflates it.
 */
struct bytes debuginfo_locations(struct debuginfo *info, Dwarf_CU *unit);
/* From .debug_frame, or NULL. */
Dwarf_CFI *debuginfo_cfi(struct debuginfo *info);
