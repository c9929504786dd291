/* BPF instructions, appended one by one, with jumps to labels. */
#pragma once

#include <glib.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

/* A jump reaches this far, so no program is longer. */
#define ASSEMBLER_MAX_INSNS INT16_MAX
/* What a loop counts for at least, among the verifier's steps. See FILTER_MAX_LOOPS. */
#define ASSEMBLER_LOOP_STEPS 3125

enum bpf_register {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FP
};

typedef guint label;

struct assembler {
	GArray *insns; /* of struct bpf_insn */
	GArray *labels; /* of guint: the position of each */
	GArray *jumps; /* of struct fixup */
	unsigned turns; /* how often the verifier will pass what is emitted now, if in a loop */
	uint64_t loop_steps; /* what all of that costs it */
	label function; /* the one global function that a program may have: see paging.h */
	bool calls_function;
};

struct assembler assembler_new(void);
void assembler_clear(struct assembler *code);
typedef struct assembler assembler;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(assembler, assembler_clear)

label assembler_label(struct assembler *code);
/* Makes the next instruction the label's. */
void assembler_place(struct assembler *code, label target);
/*
 * How many instructions the kernel may make of these. With net.core.bpf_jit_harden it blinds each
 * constant, by two or three more, and its jumps must still reach.
 */
unsigned assembler_length(const struct assembler *code, bool is_blinded);
/* Fills in the jumps, and drops what none reaches, which the verifier would refuse. */
void assembler_finish(struct assembler *code);

/* `operation` is BPF_ADD, BPF_MOV and the like, on 64 bits. */
void emit_alu(struct assembler *code, unsigned operation, enum bpf_register to,
	      enum bpf_register from);
void emit_alu_number(struct assembler *code, unsigned operation, enum bpf_register to,
		     int32_t number);
void emit_constant(struct assembler *code, enum bpf_register to, uint64_t number);
/* `to` = `base` + `offset` */
void emit_address(struct assembler *code, enum bpf_register to, enum bpf_register base,
		  int32_t offset);
void emit_map(struct assembler *code, enum bpf_register to, int map);
/* A pointer into the one value of an array. */
void emit_map_value(struct assembler *code, enum bpf_register to, int map, uint32_t offset);

/* `size` is in bytes. */
void emit_load(struct assembler *code, unsigned size, enum bpf_register to, enum bpf_register base,
	       int offset);
void emit_store(struct assembler *code, unsigned size, enum bpf_register base, int offset,
		enum bpf_register from);
void emit_store_number(struct assembler *code, unsigned size, enum bpf_register base, int offset,
		       int32_t number);
/* On 8 bytes. `operation` is BPF_ADD; or from Linux 5.12 that with BPF_FETCH, BPF_XCHG or
 * BPF_CMPXCHG. */
void emit_atomic(struct assembler *code, unsigned operation, enum bpf_register base, int offset,
		 enum bpf_register with);

void emit_jump(struct assembler *code, label target);
/* `condition` is BPF_JEQ and the like. */
void emit_branch(struct assembler *code, unsigned condition, enum bpf_register left,
		 enum bpf_register right, label target);
void emit_branch_number(struct assembler *code, unsigned condition, enum bpf_register left,
			int32_t number, label target);
/* From Linux 6.9. It jumps once it has been passed millions of times, so any loop with it ends. */
void emit_may_goto(struct assembler *code, label target);
void emit_call(struct assembler *code, enum bpf_func_id helper);
void emit_call_function(struct assembler *code);
/* Of a callback, which comes later. */
void emit_function_address(struct assembler *code, enum bpf_register to, label function);
void emit_exit(struct assembler *code);
void emit_return(struct assembler *code, int32_t result);
