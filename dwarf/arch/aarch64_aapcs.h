/* The Procedure Call Standard for the Arm 64-bit Architecture, section 6.8. */
#pragma once

#include "dwarf/arch/machine.h"

struct value *aarch64_aapcs_parameter(const struct machine *machine, const struct signature *call);
struct value *aarch64_aapcs_result(const struct machine *machine, struct type *result);
