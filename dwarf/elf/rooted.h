/* Paths inside another root, such as a container's. No symlink or `..` leads out of it. */
#pragma once

#include <glib.h>

/* Opens a regular file for reading. A NULL `root` is this process's own. Returns -1 on failure. */
int rooted_open(const char *root, const char *path, GError **error);
/* Where the file behind `fd` is, seen from inside `root`. */
char *rooted_path_of(const char *root, int fd);
