/* The files of tracefs, named from its root. The first use mounts it, if nothing has. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

/* A file descriptor for g_auto(). */
typedef int descriptor;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(descriptor, close, -1)

/* Fails, saying what to do, when there is no tracefs or this user may not change it. */
bool tracefile_check(GError **error);

/* Those below need tracefile_check() to have passed. They leave the cause of a failure in errno. */
char *tracefile_path(const char *name);
bool tracefile_exists(const char *name);
/* Never truncates: on most of these files that would delete what others have put there. */
int tracefile_open(const char *name, int flags, GError **error);
char *tracefile_read(const char *name, GError **error);
bool tracefile_write(const char *name, const char *text, GError **error);
/* One write, as the kernel takes each as a whole command. */
bool tracefile_write_to(int fd, const char *text);
/* The names of the folders in a folder; none when it does not exist. */
GPtrArray *tracefile_folders(const char *name);
