/* From an operand to its parts. On a slice or a list, each of these applies to every element. */
#pragma once

#include "probe/typing/operand.h"

const struct operand *steps_member(struct typing *typing, const struct operand *object,
				   const char *name, GError **error);
/* The bounds are 64-bit numbers of the same probe as the object. Without `end` it is an index. */
const struct operand *steps_elements(struct typing *typing, const struct operand *object,
				     const struct value *start, const struct value *end,
				     GError **error);
const struct operand *steps_target(struct typing *typing, const struct operand *object,
				   GError **error);
/* Applies a `:TYPE`. */
const struct operand *steps_display(struct typing *typing, const struct operand *object,
				    const char *type, GError **error);
/* `term` is a TERM_LIST, and `first` its first operand. */
const struct operand *steps_list(struct typing *typing, const struct operand *first,
				 const struct term *term, GError **error);
