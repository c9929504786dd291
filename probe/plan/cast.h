/* A `:TYPE` as part of the value tree, so that an engine sees nothing but typed values. */
#pragma once

#include "dwarf/arch/machine.h"

/* These return a typed value, which is unavailable if the cast does not fit. */

/* Of a typed variable. `cast` may also be `s`, `u`, `x` or `hex`. */
struct value *cast_variable(const struct machine *machine, const struct value *variable,
			    const char *cast);
/* Of a raw fetch, by the kernel's rules: the type says what its last load is. `cast` may be NULL.
 */
struct value *cast_fetch(const struct machine *machine, const struct value *fetch,
			 const char *cast);

/* Whether it is, or leads to, a sequence of bytes. */
bool cast_has_bytes(const struct machine *machine, const struct value *variable);
/* Whether the type leads to text that ends in a NUL. The error completes "it ...". */
bool cast_check_string(const struct machine *machine, struct type *type, GError **error);
