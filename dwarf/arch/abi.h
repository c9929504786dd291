/* Where a platform's C calling convention puts arguments and results. None of these is typed. */
#pragma once

#include "dwarf/arch/machine.h"

/* The last parameter of `call`, at the function's entry. */
struct value *abi_parameter(const struct machine *machine, const struct signature *call);
/* What a function returns, as it returns. */
struct value *abi_result(const struct machine *machine, struct type *result);

/*
 * For a table's `place_parameter`, what all conventions share: scalars of a word or less take
 * `registers` in order, and then, with `spills`, a word of the stack each.
 */
struct value *abi_place_word(const struct machine *machine, const struct signature *call,
			     struct bytes registers, bool spills);
/* The same in the table's `arguments`, unless a struct result may take the first of them. */
struct value *abi_place_in_registers(const struct machine *machine, const struct signature *call);
