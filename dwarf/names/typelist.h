/* Lists of C++ types, as in parameters and template arguments, compared however they are spelled.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* One spelling for the text from `start` to `end`. */
char *typelist_canonical(const char *start, const char *end);
/* Both are canonical. A name may leave out namespaces at its front. */
bool typelist_matches(const char *typed, const char *full);

/* The length of the identifier or number at `text`. */
size_t typelist_word_length(const char *text);
/* Past the bracket that closes the one at `at`. */
const char *typelist_skip_brackets(const char *at);
