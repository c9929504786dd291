/*
 * For --calls, where a function's return cannot be probed. Its call can still be shown up to where
 * control leaves its code: by a `ret`, by a jump through a pointer, or never, as from abort().
 */
#pragma once

#include "dwarf/lookup/function_instance.h"
#include "dwarf/sites/site.h"

/* Of struct site, on each return instruction and tail call. NULL if a way out takes no probe. */
GPtrArray *departures_of(const struct function_instance *instance, bool force, GPtrArray *notes);
/* Of such a site. */
bool departures_is_jump(const struct site *site);
