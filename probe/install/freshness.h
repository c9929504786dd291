/* Whether a binary is still the one that probes were resolved against. */
#pragma once

#include "probe/plan/plan.h"

/* Fills in `realm` and `checksum`, which a later judgement needs. `path` leads to the file. */
void freshness_note(struct plan_binary *binary, const char *path);

/*
 * Judges the file that is at the binary's path now. The process that `root` leads through may have
 * ended, so it is changed to another in the same container, or to a path that leads nowhere.
 */
enum event_state freshness_judge(struct plan_binary *binary);
/* The same for the file at some other path, as seen from here. */
enum event_state freshness_judge_at(const struct plan_binary *binary, const char *path);

/* Whether `path` leads to this inode. */
bool freshness_reaches(const char *path, uint64_t device, uint64_t inode);
