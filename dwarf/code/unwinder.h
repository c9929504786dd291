/* From the registers of one frame to those of its caller, by the call-frame information. */
#pragma once

#include "dwarf/binary/binary.h"

#define UNWINDER_REGISTERS 33

/* Of a part of a stack. */
struct stack_copy {
	uint64_t start;
	struct bytes memory;
};

struct unwinder {
	uint64_t pc;
	uint64_t registers[UNWINDER_REGISTERS]; /* as DWARF numbers them */
	uint64_t known; /* a bit for each */
	bool is_return_address; /* `pc` is after a call, and so perhaps past the end of its function
				 */
	const struct stack_copy *copies; /* up to one without memory */
};

/* What nearly all frames need: only the stack pointer and the frame pointer matter. */
struct plain_rule {
	bool is_outermost; /* then the rest is 0 */
	bool is_by_frame_pointer; /* else the CFA counts from the stack pointer */
	uint64_t cfa_offset;
	/* How far below the CFA these are saved, or 0 while they are in their registers. */
	uint64_t return_address, frame_pointer;
};

enum unwound {
	UNWOUND_CALLER,
	UNWOUND_OUTERMOST,
	UNWOUND_LOST, /* the rules cannot be followed, or lead outside the copies */
	UNWOUND_NO_RULES,
};

/*
 * Whether a return to `address` ends a signal handler. The trampolines of musl, of Go and of
 * aarch64's vdso have no rules that would say so.
 */
bool unwinder_is_signal_return(struct binary *binary, uint64_t address);
/* From such a frame to the one that the signal interrupted. */
enum unwound unwinder_leave_signal(struct unwinder *state, const struct machine *machine);
/* `address` is where in `binary` the frame's instruction is. */
enum unwound unwinder_step(struct unwinder *state, struct binary *binary, uint64_t address);
/* False unless unwinder_step() there comes to no more than such a rule. */
bool unwinder_plain_rule(struct binary *binary, uint64_t address, bool is_return_address,
			 struct plain_rule *rule);
/* The bits of a return address that are no signature. */
uint64_t unwinder_address_mask(void);
/* By the caller's frame pointer and the return address, which are a pair at `record`. */
enum unwound unwinder_follow_record(struct unwinder *state, const struct machine *machine,
				    uint64_t record);
/* Makes `caller` the state, unless it has no program counter or is no step forward. */
enum unwound unwinder_arrive(struct unwinder *state, struct unwinder *caller,
			     const struct machine *machine);
bool unwinder_knows(const struct unwinder *state, uint64_t reg);
bool unwinder_read(const struct unwinder *state, const struct machine *machine, uint64_t address,
		   uint64_t *word);
