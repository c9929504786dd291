/* Each kernel's names for the registers that its probes can read. */
#pragma once

#include "dwarf/arch/machine.h"

/* `%di` for DWARF's number 5 on x86-64. NULL when the kernel cannot read that register. */
char *regs_name(const struct machine *machine, uint64_t number);
/* The reverse, or -1. */
int regs_number(const struct machine *machine, const char *name);
/* Checks the register in raw fetch syntax. The error completes "it ...". */
bool regs_check_names(const struct machine *machine, const char *fetch, GError **error);

/* Where a name, without its `%`, stands in one of a table's orders. Or -1. */
int regs_position(const char *order, const char *name);
/* The processor of the running kernel, or NULL. */
const struct machine *regs_kernel_machine(void);
