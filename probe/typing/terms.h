/* The typing pass itself: each kind of term to its operand, from the leaves up. */
#pragma once

#include "probe/typing/operand.h"

/* As it is to be shown or compared as a whole. On failure, `failed_at` is the innermost cause. */
const struct operand *terms_whole(struct typing *typing, const struct term *term, GError **error);
/* An int, 0 or 1. In a condition, a test that this site cannot make is no failure. */
struct value *terms_truth(struct typing *typing, const struct term *term, GError **error);
/* These are for a struct name_oracle. `place` is a struct typing_place. */
bool terms_is_value(const char *name, const void *place);
bool terms_takes_word(const struct expression *expression, const struct term *left,
		      const char *word, const void *place);
