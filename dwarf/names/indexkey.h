/* The part of a name that every way of writing it shares, under which the index files it. */
#pragma once

#include <stddef.h>

/*
 * Returns where the key starts within `name`, and its length. `twice<int>` has the key `twice`,
 * `operator<< <char>` has `operator<<`, and Go's `main.(*Tank).Fill` and `main.Fill[int]` `Fill`.
 */
const char *indexkey_find(const char *name, size_t *length);
