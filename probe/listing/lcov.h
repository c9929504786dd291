/* The counts of -L as a tracefile of lcov, whose format geninfo(1) describes. */
#pragma once

#include <glib.h>

/* Of struct excerpt. A line without a count is left out, since 0 would say that it never ran. */
void lcov_print(const GPtrArray *excerpts);
