/* The expressions of --where, --by and --hist, parsed. */
#pragma once

#include "probe/spec/expression.h"

/* A key that is no expression. */
#define SELECTION_STACK "stack"

/* The arrays are of struct expression. */
struct selection {
	GPtrArray *conditions; /* which must all hold */
	GPtrArray *keys;
	const struct expression *value; /* of --hist, or NULL */
	GPtrArray *all; /* owns them */
};

/* `keys` and `value` may be NULL. It is to be cleared either way. */
bool selection_parse(struct selection *selection, const GPtrArray *conditions, char *const *keys,
		     const char *value, GError **error);
void selection_clear(struct selection *selection);
