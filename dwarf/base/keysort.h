/* Sorting for lists as long as a kernel's symbols, where qsort() would take most of a query. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct keyed {
	uint64_t key;
	const void *item;
};

/* Both are stable. */
void keysort_numbers(struct keyed *list, size_t count);
/* Each item starts with a pointer to its text. The order is that of strcmp(). Keys are spoiled. */
void keysort_texts(struct keyed *list, size_t count);

/* For a loop over such a list, whose items and texts are all over memory. */
static inline void keysort_prefetch_text(const struct keyed *list, size_t count, size_t position)
{
	const size_t distance = 8;

	if (position + 2 * distance < count) {
		__builtin_prefetch(list[position + 2 * distance].item);
		__builtin_prefetch(*(const char *const *)list[position + distance].item);
	}
}
