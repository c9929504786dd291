/* The variables that a site can see, whether DWARF or BTF describes them. */
#pragma once

#include "dwarf/vars/variable_array.h"

/* Fails if no DWARF says which variables the site has. */
bool variable_check_described(const struct site *site, GError **error);
/* Of struct variable: inner before outer, and without those that an inner one hides. */
GPtrArray *variable_list(const struct site *site, bool with_globals, GError **error);
/* Typed, and possibly unavailable. Fails when there is no such variable. */
struct value *variable_find(const struct site *site, const char *name, GError **error);

/* Whether it is declared as a `const char *`. Types do not keep their qualifiers. */
bool variable_is_constant_text(struct variable *variable);

/* Of struct range: where else in the function `accepts` takes the variable's value. */
typedef bool (*variable_judge)(const struct site *site, const struct value *value, void *data);
GArray *variable_ranges(const struct site *site, const struct variable *variable,
			variable_judge accepts, void *data);
