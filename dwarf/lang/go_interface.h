/* Go's interfaces, and the messages of the standard library's errors. For Go's table. */
#pragma once

#include "dwarf/lang/pretty.h"

/* `object` is a struct. NULL if it is no interface. */
struct pretty *go_interface_prettify(const struct machine *machine, const struct value *object);
