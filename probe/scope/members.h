/*
 * Keeps uprobes planted in the processes of a cgroup, and in no others. The kernel can confine one
 * only to tasks, and to their children to come. So whenever a process joins or leaves in another
 * way, they are planted anew in all, and then the old events are closed.
 */
#pragma once

#include "probe/scope/blindspots.h"
#include "tracefs/stream.h"

struct members;

/* `types` are the ids of the uprobe events, as int. All must outlive the result. */
struct members *members_new(const char *cgroup, GArray *types, struct blindspots *spots,
			    const struct stream *clock, GError **error);
/* Frees them. False if some process may have gone without its probes: see anchor.h. */
bool members_close(struct members *members);
/* Call it often, after blindspots_look(). */
bool members_keep_up(struct members *members, GError **error);
/* Looks for those that have joined, and plants nothing. */
void members_look_last(struct members *members);
/* Plants one more event. */
bool members_add(struct members *members, int type, GError **error);
