/*
 * What a command is about to change, in enough detail to undo it at any step. It is on disk before
 * the first write to the kernel, so the next command can undo one that was killed.
 */
#pragma once

#include "probe/base/jsonread.h"
#include "probe/plan/plan.h"
#include "tracefs/usage.h"

struct journal_site {
	struct event_def *def; /* as the kernel lists it */
	uint64_t device, inode; /* of a uprobe that is to be removed; 0 when its file is lost */
	char *reach; /* a path that led to that inode, or NULL */
};

struct journal_event {
	char *group, *name;
	GPtrArray *sites; /* of struct journal_site */
	GPtrArray *uses; /* of struct event_use */
};

struct journal {
	GPtrArray *add, *remove; /* of struct journal_event */
	/*
	 * The removals come first. An event can be replaced by one with the very same lines, and
	 * then only this tells which of the two the kernel has.
	 */
	bool adding;
};

struct journal *journal_new(void);
void journal_free(struct journal *journal);
typedef struct journal journal;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal, journal_free)

struct journal_event *journal_add_event(GPtrArray *events, const char *group, const char *name);
/* Takes over `def`. */
struct journal_site *journal_add_site(struct journal_event *event, struct event_def *def);

json_object *journal_write(const struct journal *journal);
struct journal *journal_read(struct jsonread *reader, json_object *object);
