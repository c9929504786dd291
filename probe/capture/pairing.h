/* Gives each capture the notes that it makes or takes, and the reads that those go by. */
#pragma once

#include "probe/capture/capture.h"

/* Both come before the capture's fields, which may use up all the room. */
void pairing_begin(struct capture *entry);
/* `entry` may be NULL. */
void pairing_join(struct capture *capture, struct capture *entry);
/* For a capture whose hits count only within the calls of `top`, an entry. */
bool pairing_confine(struct capture *capture, const struct capture *top, GError **error);
/* After the last field of one spec, whose captures are `all` from `first` on. */
bool pairing_finish(const GPtrArray *all, guint first, GError **error);
/*
 * Has each function that has an unplaced landing make claims: see plan/claim.h. For a summary that
 * is done only if it needs something that the departure has not got.
 */
void pairing_add_claims(const GPtrArray *all, bool is_summary);
