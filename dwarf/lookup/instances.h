/* From a name to every copy of the functions that it means. */
#pragma once

#include "dwarf/code/function.h"

struct function_instance {
	struct function *function; /* whose code holds it */
	struct scope *scope; /* NULL without DWARF */
	char *name; /* readable, without parameters */
	char *folded_with; /* another function that has the same entry, or NULL */
	bool continues; /* only goes on with a call that another copy has begun */
};

struct instances_query {
	const char *name; /* a name as people write it, a symbol, or a glob */
	const char *file; /* where it is declared; may be NULL */
	bool no_inlines;
};

struct instances {
	GPtrArray *all; /* of struct function_instance, by address */
	bool by_glob;
};

/* Finds at least one, or fails. `notes` receives warnings, as strings. */
bool instances_find(struct binary *binary, const struct instances_query *query,
		    struct instances *found, GPtrArray *notes, GError **error);
void instances_clear(struct instances *found);
typedef struct instances instances;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(instances, instances_clear)

/* The readable name of a function or of an inlined copy. NULL when it has none. */
char *instances_name(struct function *function, struct scope *scope);
bool instances_is_inlined(const struct function_instance *copy);
/* Whether a source path, as the user typed it, is `file` or its last components. May be a glob. */
bool instances_file_matches(const char *typed, const struct source_file *file);
/* Whether this function or inlined copy only goes on with a call that another has begun. */
bool instances_continues(struct function *function, struct scope *scope);
