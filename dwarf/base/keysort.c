#include "dwarf/base/keysort.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define DIGIT_VALUES 256
#define FEW 48
/* Deeper than this, texts are compared whole, which bounds the recursion. */
#define MAX_TEXT_DEPTH 256

static void insertion_sort(struct keyed *list, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct keyed moving = list[i];
		size_t at = i;

		for (; at && list[at - 1].key > moving.key; at--)
			list[at] = list[at - 1];
		list[at] = moving;
	}
}

/* Distributes by the highest eight bits that differ, and sorts each part in the same way. */
static void radix_sort(struct keyed *list, struct keyed *spare, size_t count)
{
	uint64_t differing = 0;

	if (count <= FEW) {
		insertion_sort(list, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= list[i].key ^ list[0].key;
	if (!differing)
		return;

	const int shift = MAX(0, 64 - __builtin_clzll(differing) - 8);
	size_t next[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(uint8_t)(list[i].key >> shift) + 1]++;
	for (unsigned digit = 1; digit < DIGIT_VALUES; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		spare[next[(uint8_t)(list[i].key >> shift)]++] = list[i];
	memcpy(list, spare, count * sizeof(*list));
	for (size_t digit = 0, start = 0; digit < DIGIT_VALUES; start = next[digit++])
		if (next[digit] - start > 1)
			radix_sort(list + start, spare, next[digit] - start);
}

void keysort_numbers(struct keyed *list, size_t count)
{
	g_autofree struct keyed *spare = g_new(struct keyed, count);

	radix_sort(list, spare, count);
}

static const char *text_of(const struct keyed *element)
{
	return *(const char *const *)element->item;
}

/* The keys hold the elements' positions, as qsort() need not be stable. */
static int compare_texts(const void *a, const void *b)
{
	const struct keyed *left = a, *right = b;

	return strcmp(text_of(left), text_of(right))
		       ?: (left->key > right->key) - (left->key < right->key);
}

static uint64_t first_bytes(const char *text)
{
	uint64_t key = 0;

	for (int shift = 56; shift >= 0 && *text; shift -= 8)
		key |= (uint64_t)(uint8_t)*text++ << shift;
	return key;
}

/* The texts agree up to `depth`, and none ends before it. */
static void sort_texts_from(struct keyed *list, struct keyed *spare, size_t count, size_t depth)
{
	if (depth >= MAX_TEXT_DEPTH) {
		for (size_t i = 0; i < count; i++)
			list[i].key = i;
		qsort(list, count, sizeof(*list), compare_texts);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		keysort_prefetch_text(list, count, i);
		list[i].key = first_bytes(text_of(&list[i]) + depth);
	}
	radix_sort(list, spare, count);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && list[end].key == list[start].key)
			end++;
		if (end - start > 1 && (uint8_t)list[start].key)
			sort_texts_from(list + start, spare, end - start,
					depth + sizeof(list->key));
	}
}

void keysort_texts(struct keyed *list, size_t count)
{
	g_autofree struct keyed *spare = g_new(struct keyed, count);

	sort_texts_from(list, spare, count, 0);
}
