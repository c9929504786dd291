/* Scans all the units of a file, of its dwz companion and of its .dwo files, on all cores. */
#pragma once

#include "dwarf/scanlog.h"
#include "dwarf/unitlist.h"

/* What was found in one unit: a stretch of some thread's log. */
struct scan_result {
	struct index_unit unit;
	const struct scanlog *log;
	guint start[SCAN_KINDS], end[SCAN_KINDS];
};

struct scan {
	struct scan_result *results; /* in file order */
	size_t count;
	char *gap; /* why some units are missing, or NULL */
	bool has_split_units;
	struct scanner *scanners;
};

struct scan *scan_run(const struct elffile *file, const struct unitlist *units, GError **error);
void scan_free(struct scan *scan);
typedef struct scan scan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scan, scan_free)
