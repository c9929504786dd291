/* From a name to every copy of the functions that it means. */
#pragma once

#include "dwarf/lookup/search.h"

/* Finds at least one, or fails. `notes` receives warnings, as strings. */
bool instances_find(struct binary *binary, const struct instances_query *query,
		    struct instances *found, GPtrArray *notes, GError **error);
void instances_clear(struct instances *found);
typedef struct instances instances;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(instances, instances_clear)

/* Of struct index_function: all instances, in any unit, of the source that `instance` is one of. */
GArray *instances_declared_like(struct function *function, struct scope *instance);
