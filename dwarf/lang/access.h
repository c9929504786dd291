/* From an object to its parts: members, elements, and what a pointer points to. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/values/value.h"

/* These borrow `object`, which is typed, and return a typed value that may be unavailable. */

/* `member` is a field or a base, virtual or not, of the object's type. */
struct value *access_member(const struct machine *machine, const struct value *object,
			    const struct member *member);
/* Of an array, counted from 0; or from a pointer on, so that 0 is what that points to. */
struct value *access_element(const struct machine *machine, const struct value *object,
			     int64_t index);

/* Takes over what a location expression gave for a variable of `type`, and makes an object of it.
 */
struct value *access_whole(const struct machine *machine, struct value *location,
			   struct type *type);
