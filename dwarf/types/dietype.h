/* Types from DWARF. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/values/type.h"

/* The type of a variable, member or function's result: void when it has none. */
struct type *dietype_of(struct binary *binary, Dwarf_Die *die);
/* The declaration of a static member of `type`. */
bool dietype_member_die(struct type *type, const struct member *member, Dwarf_Die *die);
/* The type that `die` itself is. `user` is a function that may name it, or NULL. */
struct type *dietype_at(struct binary *binary, Dwarf_Die *die, Dwarf_Die *user);
