/*
 * A uprobe is on an inode, but the kernel lists only the path that once led there. Writing that
 * line again would put the old offset into whatever file has the path now.
 */
#pragma once

#include "tracefs/definition.h"

/* Asks the kernel whether the installed uprobe `def` is on the open file. Adds no probe. */
bool rebind_is_on(const struct event_def *def, int file, bool *answer, GError **error);

/*
 * Adds `defs`, uprobes with one path, on the open file, so that the kernel lists them with that
 * path. With a `file` of -1 they are put on an empty one, where they never fire.
 */
bool rebind_add(const GPtrArray *defs, int file, GError **error);
