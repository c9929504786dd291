/*
 * Copies what it takes to unwind a stack that the kernel could not walk. Besides the top of the
 * stack, that is a window on each place where the calls under way can be seen to go on:
 *
 *     the code that a signal interrupted, when its handler is on an alternate stack
 *     or else the other stack of a Go thread
 *     where frame pointers lead past a large frame, twice
 *
 * A window in the wrong place does no harm: the unwinder alone says what is a frame.
 */
#pragma once

#include "probe/bpf/compute.h"

/* For each site, before stack_copy_emit(). `marks` are from go_stacks_marks(), or NULL. */
void stack_copy_emit_marks(const struct emitter *emitter, struct value *const *marks);
/* Appends a struct record_stack to a record of R8 bytes, and adds its size to R8. Changes R9. */
void stack_copy_emit(struct assembler *code, const struct environment *environment, bool is_user,
		     bool has_kernel_frames);
