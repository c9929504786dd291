/* The effects of x86 instructions, from their text in AT&T syntax. */
#pragma once

#include "dwarf/arch/machine.h"

void x86_effects_find(const struct machine *machine, const char *mnemonic, char *const *operands,
		      const struct insn *insn, struct effects *effects);
