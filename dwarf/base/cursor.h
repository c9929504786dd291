/* Reads numbers and strings from untrusted bytes. A read past the end gives 0, and is remembered.
 */
#pragma once

#include "dwarf/base/bytes.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool big_endian;
	bool failed;
};

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (G_UNLIKELY(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return false;
	}
	cursor->at += size;
	return true;
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset, bool big_endian)
{
	const uint8_t *start = bytes.data ?: (const uint8_t *)"";
	struct cursor cursor = { start, start + bytes.size, big_endian, false };

	cursor_skip(&cursor, offset);
	return cursor;
}

/* Splits off the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = *cursor;

	if (cursor_skip(cursor, size))
		part.end = cursor->at;
	else
		cursor_fail(&part);
	return part;
}

/* Loads a number of 1 to 8 bytes without a branch on its size. Eight must be readable. */
static inline uint64_t cursor_load(const uint8_t *at, unsigned size, bool big_endian)
{
	const unsigned unused_bits = 64 - 8 * size;
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return big_endian ? GUINT64_FROM_BE(word) >> unused_bits
			  : GUINT64_FROM_LE(word) & UINT64_MAX >> unused_bits;
}

/* `size` is at most 8. */
static inline uint64_t cursor_number(struct cursor *cursor, unsigned size)
{
	const uint8_t *at = cursor->at;
	uint64_t value = 0;

	if (!cursor_skip(cursor, size))
		return 0;
	if (size && cursor->end - at >= (ptrdiff_t)sizeof(value))
		return cursor_load(at, size, cursor->big_endian);
	for (unsigned i = 0; i < size; i++)
		value = value << 8 | at[cursor->big_endian ? i : size - 1 - i];
	return value;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
	return cursor_skip(cursor, 1) ? cursor->at[-1] : 0;
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	if (G_LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
		return *cursor->at++;
	return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb(cursor, true);
}

/* NULL when the string does not end. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	const uint8_t *end = memchr(start, 0, cursor_left(cursor));

	if (!end) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at = end + 1;
	return (const char *)start;
}

/* Splits off what a DWARF length field covers. The field also tells the size of offsets. */
static inline struct cursor cursor_take_unit(struct cursor *cursor, uint8_t *offset_size)
{
	uint64_t length = cursor_number(cursor, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_take(cursor, length == UINT32_MAX ? cursor_number(cursor, 8) : length);
}
