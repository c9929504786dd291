/* Searching an array whose elements begin with an address, and are sorted by it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many elements come before `address`: the position of the first that is at or after it. */
static inline size_t bisect(const void *elements, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)elements + middle * size) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#define bisect_array(array, type, address)                                                         \
	bisect((array)->data, (array)->len, sizeof(type), address)

/* Sorts such an array. */
static inline int bisect_compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}
