/*
 * Which function a call instruction has called, asked once that has returned. The register that it
 * went through is long overwritten by then, so this follows it back to what is still there:
 *
 *     mov  0x10(%rbx),%rax
 *     mov  %rbx,%rdi
 *     call *8(%rax)             load(load(%rbx + 0x10) + 8)
 */
#pragma once

#include "dwarf/code/callers.h"
#include "dwarf/values/value.h"

/* In terms of memory, and of the registers that a call preserves. NULL if there is no telling. */
struct value *callee_of(struct caller call);
