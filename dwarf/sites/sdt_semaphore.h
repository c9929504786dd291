/*
 * Linux raises a marker's semaphore in the first writable mapping of that file page. lld packs the
 * end of the RELRO segment into the same page, so in a process that starts after the probe is
 * enabled the real semaphore stays 0, and the marker is skipped. The test of the semaphore, its
 * guard, is passed exactly as often as the marker should be.
 */
#pragma once

#include "dwarf/binary/sdt_notes.h"
#include "dwarf/sites/site.h"

/* Whether the kernel would miss the semaphore in a new process. */
bool sdt_semaphore_is_missed(struct binary *binary, const struct marker *marker);

/* Moves the site to the guard, if there is one from which a straight path leads to it. */
bool sdt_semaphore_move_site(struct site *site, const struct marker *marker);
/* Of guint: the instructions before the marker, latest first, back to the first branch. */
GArray *sdt_semaphore_path(const struct site *site);
