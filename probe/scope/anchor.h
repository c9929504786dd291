/* Keeps uprobes planted in the processes that inherit them, whichever of those ends first. */
#pragma once

#include "tracefs/stream.h"

struct anchors;

/* `types` are the ids of the uprobe events, as int. */
struct anchors *anchors_new(const GArray *types, const struct stream *clock);
/* One more of those, for the processes that are followed. */
void anchors_add(struct anchors *anchors, int type);
/* Before the events themselves are opened for these threads. */
bool anchors_follow(struct anchors *anchors, const GArray *tids, GError **error);
/* Frees them. False if some process may have gone without its probes for a moment. */
bool anchors_close(struct anchors *anchors);
/* Whether some process may have been without its probes so far. */
bool anchors_are_in_doubt(struct anchors *anchors);
