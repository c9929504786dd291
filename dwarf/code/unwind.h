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

bool unwind_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule);
/* From .eh_frame_hdr, which stripping leaves in place. */
bool unwind_function_range(struct binary *binary, uint64_t address, struct range *range);
