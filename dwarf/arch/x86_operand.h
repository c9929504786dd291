/* The operands of x86 instructions as value trees, from their bytes: Intel SDM, volume 2,
 * chapter 2. */
#pragma once

#include "dwarf/arch/machine.h"

size_t x86_operand_length(const uint8_t *modrm, size_t room);
/* For the tables. */
struct value *x86_operand_destination(const struct machine *machine, struct bytes code,
				      uint64_t address);
