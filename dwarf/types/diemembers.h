/* The members of a struct in DWARF: fields, bases, and the variants of a Rust enum. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/values/type.h"

/* A Rust enum has no members of its own, and must not pass for an empty struct. */
bool diemembers_has_variants(Dwarf_Die *die);

typedef struct type *(*diemembers_typer)(struct binary *binary, Dwarf_Die *member);

/* Of struct member. */
GArray *diemembers_read(struct binary *binary, Dwarf_Die *die, bool with_variants,
			diemembers_typer type_of);
