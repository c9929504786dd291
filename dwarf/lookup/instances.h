/* From a name to every copy of the functions that it means. */
#pragma once

#include "dwarf/code/function.h"

struct copy {
	struct function *function; /* whose code holds it */
	struct scope *scope; /* NULL without DWARF */
	char *name; /* readable, without parameters */
	char *folded_with; /* another function that has the same entry, or NULL */
	bool continues; /* only goes on with a call that another copy has begun */
};

struct copy_query {
	const char *name; /* a name as people write it, a symbol, or a glob */
	const char *file; /* where it is declared; may be NULL */
	bool no_inlines;
};

struct copies {
	GPtrArray *all; /* of struct copy, by address */
	bool by_glob;
};

/* Finds at least one, or fails. `notes` receives warnings, as strings. */
bool copy_find(struct binary *binary, const struct copy_query *query, struct copies *found,
	       GPtrArray *notes, GError **error);
void copy_clear_all(struct copies *found);
typedef struct copies copies;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(copies, copy_clear_all)

/* The readable name of a function or of an inlined copy. NULL when it has none. */
char *copy_name(struct function *function, struct scope *scope);
bool copy_is_inlined(const struct copy *copy);
/* Whether a source path, as the user typed it, is `file` or its last components. May be a glob. */
bool copy_file_matches(const char *typed, const struct source_file *file);
/* Whether this function or inlined copy only goes on with a call that another has begun. */
bool copy_continues(struct function *function, struct scope *scope);
