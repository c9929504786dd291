/* The parameters at an entry whose own debug info, if any, is not that of the source's function. */
#pragma once

#include "dwarf/vars/variable_array.h"

/*
 * Of struct variable. At the first poll of an async fn they are in its future, and a thunk gets
 * them as its target would. NULL at any other site.
 */
GPtrArray *stand_in_parameters(const struct site *site);
/* For a site that `is_first_poll`: not 0 if it is so. May be unavailable. */
struct value *stand_in_is_first_poll(const struct site *site);
