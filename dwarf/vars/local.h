/* Parameters and local variables, which are not in their DWARF locations until code puts them
 * there. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* Typed, and possibly unavailable. */
struct value *local_value(const struct site *site, Dwarf_Die *variable);
/* Moves a site at the entry of unoptimised code to where its variables hold their values. */
void local_skip_prologue(struct site *site);
/* What a register had at the entry, for a site in the prologue or at its end. May be unavailable.
 */
struct value *local_passed_register(const struct site *site, unsigned reg);
