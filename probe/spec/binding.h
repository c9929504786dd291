/* The parts of a function's name that hold spaces or punctuation, and yet do not end it in a spec.
 */
#pragma once

#include <stddef.h>

#define BINDING_SPACES " \t\r\n"
#define BINDING_MAX_NESTING 64

/* The length of such a part at `at`, or 0. `start` is where the name starts. */
size_t binding_length(const char *start, const char *at);
