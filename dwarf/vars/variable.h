/* The variables that a site can see, whether DWARF or BTF describes them. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

struct variable {
	char *name;
	struct value *value; /* typed, and possibly unavailable */
	bool is_parameter;

	/* Private. */
	Dwarf_Die die;
	struct scope *scope;
	const char *why_doubtful; /* whether the site is in its scope */
	bool has_rival; /* which the name would then mean */
};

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

/* For those who describe variables by other means. `variable_add` takes over `value`. */
GPtrArray *variable_array(void);
struct variable *variable_add(GPtrArray *variables, const char *name, struct value *value,
			      bool is_parameter);
