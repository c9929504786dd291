#include "probe/base/text.h"

#define MAX_DIGITS 20

void text_append_unsigned(GString *out, uint64_t number, unsigned width)
{
	char digits[MAX_DIGITS];
	unsigned count = 0;

	do
		digits[MAX_DIGITS - ++count] = (char)('0' + number % 10);
	while ((number /= 10) || count < width);
	g_string_append_len(out, digits + MAX_DIGITS - count, count);
}

void text_append_signed(GString *out, int64_t number)
{
	if (number < 0)
		g_string_append_c(out, '-');
	text_append_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
}

size_t text_plain_length(const char *text, size_t size)
{
	size_t length = 0;

	while (length < size && g_ascii_isprint(text[length]) && text[length] != '"' &&
	       text[length] != '\\')
		length++;
	return length;
}
