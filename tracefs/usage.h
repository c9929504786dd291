/* Who is using an event: the instances that have it enabled or filtered, and perf. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct event_use {
	char *instance; /* "" for the top one */
	char *filter; /* NULL for none */
	bool enabled;
	bool triggered; /* it has a trigger, or is the target of one */
};

GPtrArray *usage_array(void);
struct event_use *usage_add(GPtrArray *uses, const char *instance);

/* What is enabled in each instance, read once for many events. */
struct usage;

struct usage *usage_read(GError **error);
void usage_free(struct usage *usage);
typedef struct usage usage;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(usage, usage_free)

/* Of struct event_use; empty for an event that nobody has touched. */
GPtrArray *usage_of(const struct usage *usage, const char *group, const char *name);
/* The full path of the event's file in that instance, for messages. */
char *usage_path(const struct event_use *use, const char *group, const char *name,
		 const char *file);

bool usage_disable(const GPtrArray *uses, const char *group, const char *name, GError **error);
/* Filters and enables the event as `uses` say, in those of the instances that still exist. */
bool usage_restore(const GPtrArray *uses, const char *group, const char *name, GError **error);

/*
 * Of char *, the names of those `events` (of struct listed_event, all uprobes) that perf holds.
 * The kernel tells only by refusing to enable one, so this arms the others for a moment.
 */
GPtrArray *usage_held_by_perf(const GPtrArray *events, GError **error);
