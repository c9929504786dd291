/* A site as the kernel names it, and as people read it. */
#pragma once

#include "dwarf/vars/sdt.h"
#include "probe/resolve/target.h"

/* Fails on a five-byte nop, if that is unsafe on this kernel. `notes` may be NULL. */
bool place_check_wide_nop(const struct site *site, GPtrArray *notes, GError **error);
/* As the user has asked, and as this kernel allows. -D asks no kernel. */
struct return_options place_return_options(const struct query *query);
/* A definition at the site, without a name or arguments. `marker` may be NULL. */
struct event_def *place_define(const struct target *target, const struct site *site,
			       const struct marker *marker, GError **error);
/* Fills in what installing needs to know of the site, besides its definition. */
void place_record(const struct target *target, const struct site *site, struct plan_site *record);
/* Fills in its function, file, line and point, which takes the line table. */
void place_describe(const struct site *site, struct plan_site *record);
/* Whether the running kernel has freed this code, or never had it. */
bool place_is_init_text(const struct target *target, const struct site *site);
