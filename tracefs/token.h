/* The words of a line that is written to tracefs, as the kernel reads them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads a number as the kernel does, in C's three bases, and moves `text` past it. */
bool token_read_number(const char **text, uint64_t *number);
/* Whether the kernel would split a line at this byte, or a terminal act on it. */
bool token_is_separator(char c);
