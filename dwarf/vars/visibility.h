/* Which declaration a name means at a site. */
#pragma once

#include "dwarf/vars/variable_array.h"

/* As variable_list(), without the values. The site has a scope. */
GPtrArray *visibility_collect(const struct site *site, bool with_globals);
/* False in a closure that may use variables which are not among those. */
bool visibility_is_complete(const struct site *site);
bool visibility_is_declared_later(const struct site *site, Dwarf_Die *die);
/* Why its name may mean another variable, as a clause; or NULL. */
const char *visibility_why_ambiguous(const struct site *site, const struct variable *variable);
