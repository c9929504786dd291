/* Whether a C++ class is passed as plain data, or by its address. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/values/type.h"

/* `die` is the class's definition. */
enum type_passing diepassing_of(Dwarf_Die *die);
