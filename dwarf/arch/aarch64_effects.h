/* The effects of aarch64's instructions, from their text. */
#pragma once

#include "dwarf/arch/machine.h"

#define AARCH64_STACK_POINTER 31
#define AARCH64_V0 64

void aarch64_effects_find(const struct machine *machine, const char *mnemonic,
			  char *const *operands, const struct insn *insn, struct effects *effects);
