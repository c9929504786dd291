/*
 * The rules of comparison, for every engine and view. They are C's, except that:
 *
 *  - A plain number is compared by its value: an int of -1 is not 0xffffffff.
 *  - `r < 0`, `r >= 0` and `r == -22` are how people look for errors, and no unsigned number could
 *    tell. There it is taken as signed, and a pointer as negative if it is an error code.
 *  - A fraction beside a float is a float too, so that `low == 0.1` can hold.
 *  - Text is compared by its bytes, or with `~` matched to a glob.
 *  - A variant is compared as what it holds, or by its name. It is simply not the others.
 */
#pragma once

#include "probe/typing/operand.h"

/*
 * Whether a bare word after `left` is text, or the name of one of its enumerators or variants.
 * `has_meaning` says that it could also stand for a value.
 */
bool comparison_takes_word(struct typing *typing, const struct operand *left, const char *word,
			   bool has_meaning);
/* Adds advice to the error for a word that it does not take, and that means nothing else. */
void comparison_hint_word(const struct typing *typing, const struct operand *left, const char *word,
			  GError **error);
/* An int, 0 or 1, which may be unavailable. */
struct value *comparison_apply(struct typing *typing, enum operator_kind kind,
			       const struct operand *left, const struct operand *right,
			       GError **error);
