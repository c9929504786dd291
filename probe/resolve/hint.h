/* Commands to suggest, which must find the same binary and sites as the one that failed. */
#pragma once

#include "probe/resolve/target.h"

/* `probe -x PATH --symfs DIR`, and whatever else led to the target. */
char *hint_command(const struct query *query, const struct target *target);
