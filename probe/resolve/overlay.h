/*
 * When a file on overlayfs is first changed, by as little as chmod, it is copied to the upper
 * layer. Its path then leads a uprobe to the copy, while a running process keeps the pages of the
 * lower file. /proc/PID/exe and map_files lead to the copy as well, and stat() gives both the same
 * numbers (seen on Linux 6.1 to 6.18). What tells them apart is the page frames in
 * /proc/PID/pagemap, which only root is shown.
 */
#pragma once

#include "probe/base/procs.h"

/* Whether `fd` is on overlayfs, and certainly has other pages than the process has in `mapping`. */
bool overlay_is_copied_up(int pid, const struct mapping *mapping, int fd);
/* The path from here to the lower file that the process does run, or NULL. `path` is its own name
 * for it. */
char *overlay_find_lower(int pid, const struct mapping *mapping, const char *path);
