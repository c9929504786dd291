/* Where one byte of a value is copied from, so that two trees can be compared byte by byte. */
#pragma once

#include "dwarf/values/value.h"

struct origin {
	/* A VALUE_REGISTER; or with `is_in_memory`, any address. NULL for a byte that is no plain
	 * copy. */
	const struct value *base;
	bool is_in_memory;
	int64_t offset;
};

/* It borrows from `value`, which may be NULL. The machine is little-endian. */
struct origin origin_of(const struct value *value, uint64_t byte);
bool origin_equal(struct origin a, struct origin b);
/* The `size` bytes from there on. */
struct value *origin_value(struct origin origin, uint64_t size);
