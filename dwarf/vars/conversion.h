/* Casts: `(struct item *)context`. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* Borrows `operand`. `type` is written as in C, C++, Rust or Go. The result is typed. */
struct value *conversion_apply(const struct site *site, const struct value *operand,
			       const char *type, GError **error);
