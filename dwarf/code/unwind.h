/* What the unwind tables say: where functions start, and where a frame is. */
#pragma once

#include "dwarf/code/decode.h"

/* The canonical frame address is this register plus this offset, until `end`. */
struct frame_rule {
	uint64_t reg;
	int64_t offset;
	bool is_indirect; /* it is what is stored there, as in a frame that was realigned */
	uint64_t end;
};

/* All the rules at an address, or NULL. The caller frees them. */
Dwarf_Frame *unwind_frame_at(struct binary *binary, uint64_t address);
bool unwind_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule);

/* Where a function keeps the value that a register had when it was called. */
struct saved_register {
	enum {
		SAVED_NOWHERE,
		SAVED_IN_REGISTER,
		SAVED_AT_CFA,
		SAVED_AT_REGISTER
	} place;
	uint64_t reg;
	int64_t offset;
};

/* SAVED_NOWHERE means that it is still in that register, as far as the tables tell. */
struct saved_register unwind_saved_register(struct binary *binary, uint64_t address, unsigned reg);

enum stack_state {
	STACK_UNKNOWN,
	STACK_AS_CALLED, /* as a call leaves it: no frame, and a return address */
	STACK_NOT_AS_CALLED,
};

enum stack_state unwind_stack_at(struct binary *binary, uint64_t address);
/* From .eh_frame_hdr, which stripping leaves in place. */
bool unwind_function_range(struct binary *binary, uint64_t address, struct range *range);
