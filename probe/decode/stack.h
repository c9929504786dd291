/* The stack of a hit: the kernel's frames as it gave them, and the program's unwound from a copy.
 */
#pragma once

#include "probe/decode/codemap.h"
#include "probe/hit/hit.h"
#include "probe/resolve/resolve.h"

/* `site` and its `target` are NULL for an event that the kernel already had. */
struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct resolved_site *site, const struct target *target);
