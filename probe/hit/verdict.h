/* Whether the values of a hit pass --where. */
#pragma once

#include "probe/hit/hit_value.h"
#include "probe/spec/where.h"

/* The kernel's error pointers, and mmap's MAP_FAILED, lie in the last page. */
#define VERDICT_MAX_ERRNO 4095

/* In this order, `&&` and `||` are the lesser and the greater. */
enum truth {
	TRUTH_FALSE,
	TRUTH_UNKNOWN,
	TRUTH_TRUE,
};

/* A comparison with a field that is missing or could not be read is neither true nor false. */
enum truth verdict_of(const struct where *where,
		      const struct hit_value *(*find)(const char *field, void *context),
		      void *context);
/*
 * `r < 0` and `r == -22` are how people look for errors, and no unsigned number could pass them. In
 * these it is taken as signed, and a pointer as negative if it is an error code.
 */
bool verdict_asks_for_sign(const struct comparison *comparison);
