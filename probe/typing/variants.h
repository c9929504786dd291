/*
 * Values that are one of several things at each hit: a Rust enum, a std::optional, a Go interface.
 * A language's table describes each as a PRETTY_CHOICE, whose parts have the names that JSON shows.
 * An expression goes by that description whether or not --pretty is on.
 */
#pragma once

#include "probe/typing/operand.h"

/* What the operand's language makes of it. NULL if that is what C would. */
struct pretty *variants_of(const struct typing *typing, const struct operand *operand);
/* A VALUE_SHOWN: the part of this name, and a failed read where the variant has none. Or NULL. */
struct value *variants_member(struct typing *typing, const struct operand *operand,
			      const char *name);
/* Whether `choice`, which is of `operand`, holds its part `chosen`; with NULL, none of its parts.
 */
struct value *variants_guard(const struct typing *typing, const struct operand *operand,
			     const struct pretty *choice, const struct pretty *chosen);
/* Whether an optional value or an interface holds anything. NULL for any other operand. */
struct value *variants_is_filled(const struct typing *typing, const struct operand *operand);
/*
 * The operand as a number at this site, typed: an array as its address, a variant as the one number
 * that it may hold. NULL if it is none.
 */
struct value *variants_number(struct typing *typing, const struct operand *operand);
