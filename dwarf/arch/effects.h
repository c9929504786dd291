/* What one instruction does to registers and memory, as far as it only moves values or adds to
 * them. */
#pragma once

#include "dwarf/values/value.h"

#define EFFECTS_MAX_MOVES 3

/* Both are in terms of the registers before the instruction. */
struct move {
	struct value *to; /* a VALUE_REGISTER, or a VALUE_LOAD for the memory that is written */
	struct value *from; /* NULL if that is not known */
};

struct effects {
	uint32_t clobbered; /* a bit for each other general register that it may change */
	uint32_t clobbered_vectors; /* likewise */
	unsigned count;
	struct move moves[EFFECTS_MAX_MOVES];
	/* All that it changes is above, but for the flags, and nothing can make it fail but
	 * `accessed`. */
	bool is_plain;
	struct value *accessed; /* then the address of the memory that it uses, or NULL */
};

/* Takes over both. Without `to`, nothing is added. */
void effects_add(struct effects *effects, struct value *to, struct value *from);
void effects_clear(struct effects *effects);
typedef struct effects effects;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(effects, effects_clear)

/* At the commas that are outside brackets, and without the spaces around each. */
char **effects_split_operands(const char *operands);
/* Takes over `whole`, which may be NULL. Its low `size` bytes, with zeros above. */
struct value *effects_low_bytes(struct value *whole, unsigned size);
/* The same, with its sign above. */
struct value *effects_sign_extended(struct value *whole, unsigned size);
