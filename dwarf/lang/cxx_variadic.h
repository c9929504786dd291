/* std::tuple and std::variant, whose parts the libraries keep in chains of bases and unions. */
#pragma once

#include "dwarf/lang/pretty.h"

/* NULL for any other. */
struct pretty *cxx_variadic_prettify(const struct machine *machine, const struct value *object);
