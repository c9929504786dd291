/* The leaves of an expression: names, literals and registers. */
#pragma once

#include "probe/typing/operand.h"

/* Fails with FAILURE_NOT_FOUND for a name that means nothing at this site. */
const struct operand *names_find(struct typing *typing, const char *name, GError **error);
/* Go's globals have their package in front, which reads like a member. NULL if it is not that. */
const struct operand *names_find_in_package(struct typing *typing, const char *package,
					    const char *name);
/* A pointer to one of the binary's functions. NULL unless exactly one has that name. */
const struct operand *names_find_function(struct typing *typing, const char *name);
/* Whether it is one of those that every hit has, such as `comm`. */
bool names_is_builtin(const char *name);
/* A TERM_NUMBER or TERM_QUOTED. */
const struct operand *names_literal(struct typing *typing, const struct term *term);
/* `type` may be NULL. */
const struct operand *names_raw(struct typing *typing, const char *raw, const char *type,
				GError **error);
/* The raw fetch, as a field that has its `type` already. The error completes "it ...". */
bool names_set_raw(struct typing *typing, const char *raw, bool needs_value, struct field *field,
		   GError **error);
