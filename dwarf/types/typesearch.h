/* A type by the name that a programmer would write. */
#pragma once

#include "dwarf/binary/die.h"

/*
 * Looks in `function`, which may be NULL, then in its unit, and then everywhere. `name` may leave
 * out the first of its namespaces. `keyword` is `struct`, `enum` and so on, or NULL.
 */
struct type *typesearch_find(struct binary *binary, Dwarf_Die *function, const char *keyword,
			     const char *name, GError **error);
/* The same for the enumeration that has an enumerator, and its number. NULL if there is none. */
struct type *typesearch_enumerator(struct binary *binary, Dwarf_Die *function, const char *name,
				   uint64_t *number);
