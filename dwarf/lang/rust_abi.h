/*
 * How rustc passes values. That is no promise, so whoever uses this has to check it against the
 * code. A type is a scalar, a pair of scalars, or else an aggregate. Scalars take a register each.
 * An aggregate of up to a word goes as one integer, and a larger one by its address.
 */
#pragma once

#include "dwarf/arch/machine.h"

/* Both are as the machine's own, and may return NULL. `producer` has the version of rustc. */
struct value *rust_abi_parameter(const struct machine *machine, const struct signature *call,
				 const char *producer);
struct value *rust_abi_result(const struct machine *machine, struct type *result,
			      const char *producer);
