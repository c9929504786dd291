/*
 * Evidence that every call which the source makes of a function still runs one of its instances.
 * Each function here returns NULL if there is some, and else a clause for the user.
 */
#pragma once

#include "dwarf/lookup/function_instance.h"

/* For the entry of an instance, and so for its returns. */
const char *exactness_calls_of_entry(const struct function_instance *instance);
/* For a line in `instance`, which is `function` itself or a copy that is inlined into it. */
const char *exactness_calls_of_line(struct function *function, struct scope *instance);
/* For the functions that a name means, if the lookup knows that it has too few or too many. */
const char *exactness_calls_of_lookup(const GPtrArray *instances);

/* For what is found in `binary` by name or by line, if some of its debug info cannot be read. */
const char *exactness_calls_of_binary(struct binary *binary);

#define WHY_DAMAGED_LINES "the line table is damaged, so sites may be missing"
#define WHY_FOLDED "its code is shared with another function that is equal to it"
