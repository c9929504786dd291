/*
 * libdw on sections that are already in memory. Left to open a file itself, it would inflate every
 * section, know no zstd, and open whatever paths the file names.
 */
#pragma once

#include "dwarf/read/sections.h"

#include <elfutils/libdw.h>

/*
 * `contents` are parts of `sections`, which must outlast the handle, or small pieces from
 * elsewhere, which are copied. Returns NULL on failure.
 */
Dwarf *dwhandle_open(struct sections *sections, const struct bytes contents[SECTION_COUNT]);
void dwhandle_close(Dwarf *handle);

/* Returns a descriptor of a .dwo file in memory that has these sections, or -1. */
int dwhandle_write_split(const struct sections *sections);
/* Where all handles of these sections find the bytes without a copy each. NULL if there is no room.
 */
const uint8_t *dwhandle_share(struct sections *sections, struct bytes bytes);
