/* The x86-64 System V ABI, section 3.2.3: structs travel in registers by the class of each word. */
#pragma once

#include "dwarf/arch/machine.h"

struct value *x86_sysv_parameter(const struct machine *machine, const struct signature *call);
struct value *x86_sysv_result(const struct machine *machine, struct type *result);
