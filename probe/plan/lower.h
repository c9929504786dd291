/*
 * From a value to the kernel's fetch syntax, or the reason why there is none. The messages of these
 * errors complete "it ...".
 */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/values/value.h"

/* Where the fetch will run. */
struct lowering {
	struct binary *binary;
	uint64_t address;
	bool is_return; /* in the kernel's return probe */
};

/* A register, constant or load, without a type: `%di`, `+8(+0(%si))`. */
char *lower_fetch(const struct lowering *where, const struct value *value, GError **error);

struct lowered {
	char *fetch, *type;
	const char *caveat; /* completes "it ...", where what is recorded needs a word; or NULL */
};

/* `value` is typed. `cast` is the user's `:TYPE`, or NULL. The caller frees the two strings. */
bool lower_value(const struct lowering *where, const struct value *value, const char *cast,
		 struct lowered *lowered, GError **error);
/* Whether the value, or for a struct or array any part of it, can be recorded. */
bool lower_any_part(const struct lowering *where, const struct value *value, GError **error);

/* Whether the running kernel can follow a pointer that it has loaded from this binary. */
bool lower_check_chain(const struct lowering *where, GError **error);
