/* Appends little-endian numbers to a section that is being written. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

static inline void emit_byte(GString *section, uint8_t byte)
{
	g_string_append_c(section, (char)byte);
}

/* `size` is at most 8. */
static inline void emit_number(GString *section, uint64_t number, unsigned size)
{
	for (unsigned i = 0; i < size; i++, number >>= 8)
		emit_byte(section, number);
}

static inline void emit_uleb(GString *section, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		emit_byte(section, number | 0x80);
	emit_byte(section, number);
}

static inline void emit_sleb(GString *section, int64_t number)
{
	for (; number < -0x40 || number >= 0x40; number >>= 7)
		emit_byte(section, number | 0x80);
	emit_byte(section, number & 0x7f);
}

static inline void emit_bytes(GString *section, const void *bytes, size_t size)
{
	g_string_append_len(section, bytes, (gssize)size);
}

static inline void emit_patch(GString *section, size_t at, uint32_t number)
{
	for (unsigned i = 0; i < 4; i++, number >>= 8)
		section->str[at + i] = (char)number;
}

/* Leaves room for a length field, and returns its place for emit_end_length(). */
static inline size_t emit_begin_length(GString *section)
{
	emit_number(section, 0, 4);
	return section->len - 4;
}

static inline void emit_end_length(GString *section, size_t field)
{
	emit_patch(section, field, section->len - field - 4);
}
