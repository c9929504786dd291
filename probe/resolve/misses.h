/* The arguments of one spec that cannot be had at some or all of its sites. */
#pragma once

#include "probe/resolve/resolve.h"

struct misses;

struct misses *misses_new(const struct resolution *resolution);
void misses_free(struct misses *misses);
typedef struct misses misses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(misses, misses_free)

/* For each field of each site. `reason`, which completes "it ...", is why its reader gave up; or
 * NULL. */
void misses_note(struct misses *misses, const struct resolved_site *site, const struct field *field,
		 const char *reason);
/* Fails for an argument that the user named and no site has, and warns of the other gaps. */
bool misses_judge(const struct misses *misses, bool splits_events, GPtrArray *warnings,
		  GError **error);
