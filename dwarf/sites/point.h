/* From a place as the user names it to its sites. Lines are in listing.h. */
#pragma once

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/return_method.h"
#include "dwarf/sites/site.h"

enum point_kind {
	POINT_ENTRY,
	POINT_RETURN,
	POINT_OFFSET,
};

/*
 * Of struct site, and not empty. Where a glob matches a function that cannot be probed, that one is
 * left out with a warning in `notes`. With `force`, inlined copies that cannot be probed are left
 * out too, and a function that shares its code with an equal one is accepted.
 */
GPtrArray *point_in_functions(const struct instances *found, enum point_kind kind, uint64_t offset,
			      struct return_options returns, bool force, GPtrArray *notes,
			      GError **error);
/* The site at exactly this address, which is not yet checked: see placement_settle(). */
struct site *point_at_address(struct binary *binary, uint64_t address, GError **error);
/*
 * Turns the site of a bare address into the inlined entry or the line that starts there. If several
 * do, the event's `name` (`f`, `f_L3`) decides.
 */
void point_interpret(struct site *site, const char *name);
