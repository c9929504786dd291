/* The processes that -p names, and which of them run the same files. */
#pragma once

#include "probe/resolve/resolve.h"

/* Sets the query's processes from `words`, each a number or a command's name. */
bool processes_find(struct query *query, const GPtrArray *words, GError **error);
/* The same for those that are now in the cgroup of that name. */
bool processes_find_cgroup(struct query *query, const char *name, GError **error);
/* As resolve_request(), but adds a resolution for each file in which any of them has the spec. */
bool processes_resolve(struct targets *targets, const struct request *request,
		       GPtrArray *resolutions, GError **error);
/* Fails unless what is found in the first holds for all. */
bool processes_check_alike(const struct query *query, GError **error);
