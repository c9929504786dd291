/*
 * Notices when perf's events stop covering the scope, which the kernel does not say: it drops those
 * of a task that executes a set-ID program, and has none on a CPU that comes online, nor
 * in a process that joins a cgroup.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct blindspots;

/* Whether any hits come by events that are opened for each task, and for each CPU. `cgroup` may be
 * NULL. */
struct blindspots *blindspots_new(bool by_task, bool by_cpu, const char *cgroup);
void blindspots_free(struct blindspots *spots);

/* Of int. Their descendants to come are in scope too. */
void blindspots_follow(struct blindspots *spots, const GArray *tids);
/* Says that they are not, for some probes. */
void blindspots_miss_children(struct blindspots *spots);
void blindspots_doubt(struct blindspots *spots, const char *why);
void blindspots_start(struct blindspots *spots, uint64_t now);
/* Call it often. Returns why hits up to the time `horizon` may have been missed, or NULL. */
const char *blindspots_look(struct blindspots *spots, uint64_t horizon);

bool blindspots_follows(const struct blindspots *spots, int pid);
/* Of a cgroup's processes: one has been seen there, or has left. */
void blindspots_expect(struct blindspots *spots, int pid);
void blindspots_forget(struct blindspots *spots, int pid);
/* Whether one has turned up that is not followed, since the last call. */
bool blindspots_take_stranger(struct blindspots *spots);
