/* Assembler operands, as SDT notes and disassemblers write them. */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/values/value.h"

/* One of `size` bytes. Not yet typed, and possibly unavailable. */
struct value *operand_read(struct binary *binary, const char *operand, unsigned size);
