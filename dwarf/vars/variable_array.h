/* A variable, and the array that owns it. */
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

GPtrArray *variable_array(void);
/* Takes over `value`. */
struct variable *variable_add(GPtrArray *variables, const char *name, struct value *value,
			      bool is_parameter);
