/*
 * The watchpoints of a trace: finding their addresses once their process runs, and arming them. A
 * program's is armed in each of its threads, and the kernel's on each CPU.
 */
#pragma once

#include "probe/capture/existing.h"
#include "probe/handler/watchpoint.h"

struct watchpoints;

struct watchpoints *watchpoints_new(void);
void watchpoints_free(struct watchpoints *all);
/* `program` is to run at each write, with `slot`. All are borrowed. */
void watchpoints_add(struct watchpoints *all, const struct existing *event, int program,
		     volatile struct watch_slot *slot);

/* Whether any is of the command, which has first to be loaded. */
bool watchpoints_need_command(const struct watchpoints *all);
/* `command` is its process, or 0. */
bool watchpoints_arm(struct watchpoints *all, struct targets *targets, int command, GError **error);
void watchpoints_disarm(struct watchpoints *all);

/* The writes for which the kernel ran no program. It is 0 until they are disarmed. */
uint64_t watchpoints_skipped(const struct watchpoints *all);
/* Why others may have gone unseen, or NULL. Call it often: it looks at the CPUs, and takes off a
 * watchpoint that holds a thread up. */
const char *watchpoints_doubt(struct watchpoints *all);
