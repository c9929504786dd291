/* Where a platform's C calling convention puts arguments and results. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/values/value.h"

/* The last of `count` parameters of these types, at the function's entry. Not yet typed. */
struct value *abi_parameter(const struct machine *machine, bool is_kernel, struct type *result,
			    struct type *const *parameters, size_t count);
/* What a function returns, as it returns. Not yet typed. */
struct value *abi_result(const struct machine *machine, struct type *result);
