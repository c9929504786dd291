/* The steps of a path such as `a->b.c[2]`, as the source languages mean them. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* These borrow `object`, and return a typed value that may be unavailable. */

/* Follows pointers, also smart ones, and references, and looks into bases and anonymous members. */
struct value *member_find(const struct site *site, const struct value *object, const char *name,
			  GError **error);
/* `object[index]`: of an array, a pointer or a slice, by the rules and bounds of its language. */
struct value *member_element(const struct site *site, const struct value *object, int64_t index,
			     GError **error);
/* `*object`. */
struct value *member_target(const struct site *site, const struct value *object, GError **error);
/* What a reference refers to; any other value as it is. */
struct value *member_referent(const struct machine *machine, const struct value *object);

/* What `object[i]` is an element of: that may be behind pointers, unless they are C's. */
struct value *member_indexed(const struct machine *machine, const struct value *object);
