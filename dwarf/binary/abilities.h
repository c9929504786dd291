/* What a file's own bytes say of the processes that will run it. Both know only x86-64. */
#pragma once

#include "dwarf/binary/binary.h"

/* Whether it is marked as fit for a shadow stack, as -fcf-protection does. */
bool abilities_allows_shadow_stack(const struct binary *binary);
/* Whether its code has the request by which a program takes over its page faults. */
bool abilities_registers_userfaultfd(const struct binary *binary);
