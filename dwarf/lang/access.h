/* From an object to its parts: members, elements, and what a pointer points to. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/values/value.h"

/* These borrow `object`, which is typed, and return a typed value that may be unavailable. */

/* `member` is a field or a base, virtual or not, of the object's type. */
struct value *access_member(const struct machine *machine, const struct value *object,
			    const struct member *member);
/* The discriminant of a Rust enum, on 64 bits. NULL if it has only one variant. */
struct value *access_discriminant(const struct machine *machine, const struct value *object);
/* A variant of one. It is a failed read while the enum holds another. */
struct value *access_variant(const struct machine *machine, const struct value *object,
			     const struct member *variant);
/* Of an array, counted from 0; or from a pointer on, so that 0 is what that points to. */
struct value *access_element(const struct machine *machine, const struct value *object,
			     int64_t index);

/* Takes over what a location expression gave for a variable of `type`, and makes an object of it.
 */
struct value *access_whole(const struct machine *machine, struct value *location,
			   struct type *type);

/* Where the object is, as a pointer to `target`. Unavailable if it is not in memory. */
struct value *access_address(const struct machine *machine, const struct value *object,
			     struct type *target);
