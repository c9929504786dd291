#include "dwarf/base/closest.h"

#include "dwarf/base/failure.h"

#include <stdint.h>
#include <string.h>

#define MAX_COMPARED 96
#define MAX_SUGGESTIONS 4

struct closest {
	char *typed;
	const char *scope; /* goes before each suggestion */
	size_t length;
	uint64_t letters;
	unsigned best; /* the distance of `names`, and the most that a new one may have */
	GPtrArray *names;
};

static uint64_t letters_of(const char *name, size_t length)
{
	uint64_t letters = 0;

	for (size_t i = 0; i < length; i++)
		letters |= 1ULL << (name[i] & 0x1f);
	return letters;
}

struct closest *closest_new(const char *typed)
{
	return closest_new_within("", typed);
}

struct closest *closest_new_within(const char *scope, const char *typed)
{
	struct closest *closest = g_new0(struct closest, 1);

	closest->scope = scope;
	closest->typed = g_strndup(typed, MAX_COMPARED);
	closest->length = strlen(closest->typed);
	closest->letters = letters_of(closest->typed, closest->length);
	/* With more edits than these, any short name resembles some other. */
	closest->best = closest->length < 3 ? 0 : CLAMP(closest->length / 4, 1, 3);
	closest->names = g_ptr_array_new_with_free_func(g_free);
	return closest;
}

/* Edits between the two, where swapping neighbours is one and case is free; over `limit`, any. */
static unsigned distance(const char *a, size_t a_length, const char *b, size_t b_length,
			 unsigned limit)
{
	unsigned rows[3][MAX_COMPARED + 1];

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		unsigned *row = rows[i % 3];
		const unsigned *above = rows[(i + 2) % 3];
		unsigned least = row[0] = i;

		for (size_t j = 1; j <= b_length; j++) {
			bool differs = (a[i - 1] | 0x20) != (b[j - 1] | 0x20);

			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
			least = MIN(least, row[j]);
		}
		if (least > limit)
			return least;
	}
	return rows[a_length % 3][b_length];
}

void closest_offer(struct closest *closest, const char *name)
{
	size_t length = strnlen(name, MAX_COMPARED + 1);

	if (length > MAX_COMPARED || length > closest->length + closest->best ||
	    closest->length > length + closest->best)
		return;
	/* An edit takes away at most one kind of letter, and this rules out most names cheaply. */
	if ((unsigned)__builtin_popcountll(closest->letters & ~letters_of(name, length)) >
	    closest->best)
		return;

	unsigned edits = distance(closest->typed, closest->length, name, length, closest->best);

	if (edits > closest->best ||
	    g_ptr_array_find_with_equal_func(closest->names, name, g_str_equal, NULL))
		return;
	if (edits < closest->best)
		g_ptr_array_set_size(closest->names, 0);
	closest->best = edits;
	if (closest->names->len < MAX_SUGGESTIONS)
		g_ptr_array_add(closest->names, g_strdup(failure_one_line(name)));
}

void closest_hint(struct closest *closest, GError **error)
{
	if (closest->names->len) {
		g_ptr_array_add(closest->names, NULL);

		g_autofree char *separator = g_strconcat("' or '", closest->scope, NULL);
		g_autofree char *list = g_strjoinv(separator, (char **)closest->names->pdata);

		failure_hint(error, "did you mean '%s%s'?", closest->scope, list);
	}
	g_ptr_array_unref(closest->names);
	g_free(closest->typed);
	g_free(closest);
}
