/* The instructions of an x86-64 kernel that it rewrites or recovers from, and so will not probe. */
#pragma once

#include "dwarf/binary/binary.h"

bool kernel_patched_holds(struct binary *binary, uint64_t address);
