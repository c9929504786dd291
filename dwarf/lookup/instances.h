/* From a name to every copy of the functions that it means. */
#pragma once

#include "dwarf/lookup/function_instance.h"

struct instances_query {
	const char *name; /* a name as people write it, a symbol, or a glob */
	const char *file; /* where it is declared; may be NULL */
	bool no_inlines;
	guint enough; /* the search may stop once it has so many; 0 for no limit */
};

struct instances {
	GPtrArray *all; /* of struct function_instance, by address */
	bool by_glob;
	bool is_partial; /* it did stop; set also when the search fails */
};

/* Finds at least one, or fails. `notes` receives warnings, as strings. */
bool instances_find(struct binary *binary, const struct instances_query *query,
		    struct instances *found, GPtrArray *notes, GError **error);
void instances_clear(struct instances *found);
typedef struct instances instances;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(instances, instances_clear)

/* Whether a source path, as the user typed it, is `file` or its last components. May be a glob. */
bool instances_file_matches(const char *typed, const struct source_file *file);
/* Of struct index_function: all instances, in any unit, of the source that `instance` is one of. */
GArray *instances_declared_like(struct function *function, struct scope *instance);
