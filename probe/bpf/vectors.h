/*
 * Reading a vector register, for which BPF has no helper. The kernel saves those registers in the
 * task when it is switched out, and sets a flag until it loads them again, on the way back to the
 * program. So a hit that needs one has itself switched out:
 *
 *     bpf_ringbuf_output(the ring of this CPU, BPF_RB_FORCE_WAKEUP)    wakes a real-time thread
 *     bpf_copy_from_user_task(current, ...)                            lets the scheduler run it
 *     if (current->thread_info.flags & TIF_NEED_FPU_LOAD)              the saved copy is current
 *
 * Nothing waits for that thread (trace/preemptors.h). If it does not run, the flag stays clear, and
 * the read fails.
 */
#pragma once

#include "probe/bpf/record.h"

/* Whether programs can read that register. The error completes "it ...". */
bool vectors_check(const struct environment *environment, const struct machine *machine,
		   uint64_t reg, GError **error);

/* `address` is a slot of the stack with any address of the program's that is mapped. */
void vectors_emit_save(struct assembler *code, const struct environment *environment, int address);
/* The low half of a register into R0, without a branch. It uses `spare` and the slot below. */
void vectors_emit_read(struct assembler *code, const struct environment *environment, uint64_t reg,
		       int spare);

/*
 * Finds `environment->saved_flag`, which no BTF has, by reading a register of the calling thread.
 * False if none of the flags that kernels have had gives the true value.
 */
bool vectors_prove(struct environment *environment);
