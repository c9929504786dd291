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
