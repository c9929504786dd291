/* The instructions of x86-64 and i386, for their tables. */
#pragma once

#include "dwarf/arch/machine.h"

/* NULL for any other operand. */
struct value *x86_insn_vector_register(const struct machine *machine, const char *operand);
void x86_insn_classify(const struct machine *machine, const char *mnemonic, const char *operands,
		       struct insn *insn);
const char *x86_insn_uprobe_obstacle(const struct machine *machine, struct bytes bytes);
bool x86_insn_is_nop5(struct bytes code);
/* The DWARF number of the general register that an operand is, or is part of. Else -1. */
int x86_insn_register(const struct machine *machine, const char *operand);
