/* The cgroups of version 2, by their folders. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `name` is a path, a systemd unit, or the start of a container's id. */
char *cgroups_find(const char *name, GError **error);
/* As BPF knows it. */
uint64_t cgroups_id(const char *folder);
/* From the root. NULL for one that was removed before it was first asked for. */
char *cgroups_path_of(uint64_t id);
/* Of int, with those of the cgroups below. One of another PID namespace is 0. */
GArray *cgroups_processes(const char *folder);
GArray *cgroups_threads(const char *folder);
