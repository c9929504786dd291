/* The descriptors by which Go's runtime knows types. Addresses are those in the file. */
#pragma once

#include "dwarf/binary/die.h"

/* The type of this name, with its package's path. Go has all in one unit, that of `neighbour`. */
bool godescriptor_find(struct binary *binary, Dwarf_Die *neighbour, const char *name,
		       Dwarf_Die *die, uint64_t *address);
/*
 * The name as `%T` prints it. `layout` is the type of descriptors. NULL for one that is not in the
 * binary, as when reflection has made it.
 */
char *godescriptor_name(struct binary *binary, struct type *layout, uint64_t address);
/* The same, whether or not it has a descriptor. */
bool godescriptor_named(struct binary *binary, Dwarf_Die *neighbour, const char *name,
			Dwarf_Die *die);
