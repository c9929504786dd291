/* DWARF's stack machine, run on values in place of numbers. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/*
 * The object of `size` bytes that a location expression describes, not yet typed. `attribute` is
 * where the operations came from. `depth` counts the expressions that led to this one.
 */
struct value *expression_evaluate(const struct site *site, Dwarf_Attribute *attribute,
				  const Dwarf_Op *ops, size_t count, uint64_t size, unsigned depth);
/* A constant of any size, from its bytes. */
struct value *expression_constant(const struct machine *machine, const uint8_t *bytes, size_t size);

/* Where a variable is: typed, and possibly unavailable. `depth` is 0 unless another refers to it.
 */
struct value *expression_locate(const struct site *site, Dwarf_Die *variable, unsigned depth);
