/* Indexes all the units of a file, of its dwz companion and of its .dwo files, on all cores. */
#pragma once

#include "dwarf/base/region.h"
#include "dwarf/index/indexformat.h"
#include "dwarf/read/unitlist.h"

struct scan {
	struct region regions[INDEX_MAX_PARTS];
	struct bytes parts[INDEX_MAX_PARTS]; /* their contents, for index_open() */
	size_t count;
	bool has_split_units;
};

struct scan *scan_run(const struct elffile *file, const struct unitlist *units, GError **error);
void scan_free(struct scan *scan);
typedef struct scan scan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scan, scan_free)
