/* What a function returns. */
#pragma once

#include "dwarf/site.h"
#include "dwarf/value.h"

/* At a return site. Typed, as a plain word where nothing describes it, and possibly unavailable. */
struct value *result_of(const struct site *site);
