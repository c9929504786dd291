/* Bytes to instructions: by capstone, or by objdump where capstone does not reach the end. */
#pragma once

#include "dwarf/arch/insn.h"
#include "dwarf/binary/binary.h"

struct decode_options {
	bool is_thumb;
	bool with_text;
	bool skips_unknown; /* where all instructions have one size */
	const char *objdump; /* use this program, and not capstone */
};

/* An array of struct insn that covers all of `ranges`, which are sorted. Never a partial one. */
GArray *decode_ranges(struct binary *binary, const GArray *ranges,
		      const struct decode_options *options, bool *by_objdump, GError **error);

/*
 * For code that is in no file, by capstone alone. Where all instructions have one size, it leaves
 * out the words that are none: from Linux 6.3 on aarch64, ftrace keeps a pointer between any two
 * functions.
 */
GArray *decode_bytes(const struct machine *machine, struct bytes code, uint64_t address,
		     GError **error);

/* By capstone alone. False also where the machine has no `find_effects`. */
bool decode_effects(struct binary *binary, uint64_t address, struct insn *insn,
		    struct effects *effects);
/* By capstone alone, and without its text. */
bool decode_one(struct binary *binary, uint64_t address, struct insn *insn);
/* Whether a call ends at `address`. Bytes read backwards can be several; a direct one is preferred.
 */
bool decode_call_before(struct binary *binary, uint64_t address, struct insn *call);
