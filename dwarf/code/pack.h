/* The elements of a C++ parameter pack. gcc gives them no name, and clang gives them all one. */
#pragma once

#include "dwarf/binary/die.h"

/* Maps the `addr` of each element's origin to a name of its own, such as `rest_2`. */
GHashTable *pack_names(Dwarf_Die *function);
