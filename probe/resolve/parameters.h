/* The parameters that a call is shown with, where nobody has named any. */
#pragma once

#include "probe/resolve/arguments.h"

/*
 * Of struct field. Text is followed by its pointer, under the same name, which tells a null one
 * from a failed read.
 */
GPtrArray *parameters_of(const struct site *entry, const struct query *query);
