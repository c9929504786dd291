/* Casts: `(struct item *)context`. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* `text` is written as in C, C++, Rust or Go. */
struct type *conversion_type(const struct site *site, const char *text, GError **error);
/* Borrows `operand`. The result is typed. */
struct value *conversion_apply(const struct machine *machine, const struct value *operand,
			       struct type *wanted, GError **error);
/* Where one number points to a class and the other to a base of that, replaces the first by such.
 */
void conversion_meet(const struct machine *machine, struct value **first, struct value **second);
