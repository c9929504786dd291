/* Locations that compilers get wrong in known ways, where the code or the DWARF gives them away. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* `value` is what the DWARF says of a local. Why it is false, completing "it ...", or NULL. */
const char *false_location_reason(const struct site *site, Dwarf_Die *variable,
				  const struct value *value);
