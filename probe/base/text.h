/* What each line of a trace is made of. With printf(), a line takes about as long as a hit. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* In decimal, with zeros in front up to `width` digits, of at most 20. */
void text_append_unsigned(GString *out, uint64_t number, unsigned width);
void text_append_signed(GString *out, int64_t number);
/* How many bytes from the start stand for themselves between double quotes, in C and in JSON. */
size_t text_plain_length(const char *text, size_t size);
