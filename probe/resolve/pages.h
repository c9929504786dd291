/*
 * A uprobe is planted in the mappings of one inode. A process misses it if it has moved its code to
 * other memory, as is done to get huge pages, or if it maps another inode than its path leads to.
 */
#pragma once

#include "probe/resolve/targets.h"

/* Notes in `target` which parts of the file of `mapping` the process runs from that file. */
struct mapping;
void pages_note(struct target *target, const GPtrArray *mappings, const struct mapping *mapping);
/*
 * Warns of the `sites`, of struct site, that would not fire in the process; without any, of the
 * file as a whole. Fails for a trace that could show nothing.
 */
bool pages_check(const struct target *target, const struct query *query, GPtrArray *sites,
		 GError **error);
/* False only if the process runs some of the file's code from other pages. */
bool pages_are_all_run(const struct target *target);
