/*
 * Opens a split unit in libdw. libdw gives such a unit its addresses only when it has itself gone
 * from the skeleton to the file that the skeleton names. So it gets a stand-in skeleton, which
 * names a checked and inflated copy of the file.
 */
#pragma once

#include "dwarf/read/dwo.h"

#include <elfutils/libdw.h>

struct dwolink {
	struct dwo *dwo;
	Dwarf *split;
	Dwarf *skeleton;
};

/* `position` is that of the skeleton in `units`, which are those of `sections`. Returns NULL on
 * failure. */
struct dwolink *dwolink_open(struct sections *sections, const struct unitlist *units,
			     size_t position);
void dwolink_free(struct dwolink *link);
typedef struct dwolink dwolink;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dwolink, dwolink_free)
