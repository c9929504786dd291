/* Variables outside functions, as a site sees them. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* `name` may be qualified. NULL when there is none; one that is ambiguous is unavailable. */
struct value *global_find(const struct site *site, const char *name);
/* The variable that this DIE declares, which is defined or has its storage elsewhere. */
struct value *global_of_declaration(const struct site *site, Dwarf_Die *declaration);
/* Of Dwarf_Die: those that the site's source file declares or defines. */
GArray *global_list(const struct site *site);
