/*
 * Unwinds code that has no call-frame information, such as musl's and much assembly. What a
 * function will do on its way to a `ret` shows where its caller's registers are:
 *
 *     add $0x18,%rsp; pop %rbx; ret         rbx = memory(sp + 24); pc = memory(sp + 32); sp += 40
 */
#pragma once

#include "dwarf/code/unwinder.h"

/* `address` is that of the state's program counter in `binary`. */
enum unwound epilogue_unwind(struct unwinder *state, struct binary *binary, uint64_t address);
/* From the first instruction of a function. */
enum unwound epilogue_unwind_frameless(struct unwinder *state, const struct machine *machine);
