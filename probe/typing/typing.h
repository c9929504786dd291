/*
 * What an expression means at one site. It is typed once for each, since each has its own
 * variables, and becomes a value tree like that of any variable:
 *
 *     r->status >= 400      not(less(extend(load(register(5) + 16, 4)), 400))
 *     name ~ "*.jpg"        match(string at register(4), pattern)
 *
 * An argument, a key and a condition differ only in the names that they see, and in what happens
 * where something is missing.
 */
#pragma once

#include "probe/typing/operand.h"

/* With the names at the site known. NULL unless the parser had to guess, and it parses so too. */
struct expression *typing_parse_again(const struct typing_place *place,
				      const struct expression *expression);
/* A field without a name. Where it cannot be had, it has a problem. */
struct field *typing_field(const struct typing_place *place, const struct expression *expression);
/* The same for one of the variables of `$vars`, which is borrowed. */
struct field *typing_variable(const struct typing_place *place, const char *name,
			      const struct value *value, bool is_carried);

/* A condition in its two forms. Both are typed trees. */
struct typed_condition {
	struct value *whole;
	struct value *general; /* without those of its `&&`'s operands that lack a name here */
};

/* Adds `expression` to both, by `&&`. It takes surroundings. It fails for types that do not fit. */
bool typing_add_condition(const struct typing_place *place, const struct expression *expression,
			  struct typed_condition *condition, GError **error);
/* Whether a name in it is a variable at the site, and none of those of its fields. */
bool typing_names_variable(const struct site *site, const struct expression *expression,
			   GHashTable *field_names);
