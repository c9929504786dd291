/* Parameters and local variables, which are not in their DWARF locations until code puts them
 * there. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* Typed, and possibly unavailable. */
struct value *local_value(const struct site *site, Dwarf_Die *variable);
