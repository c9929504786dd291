/* What a function returns. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* At a return site. Typed, as a plain word where nothing describes it, and possibly unavailable. */
struct value *result_of(const struct site *site);
/*
 * At a departure to a function such as memset(), which soon returns its first argument, as calloc()
 * has one. NULL at any other site.
 */
struct value *result_foreseen(const struct site *site);
/* NULL where nothing says. */
struct type *result_type(const struct site *site);
