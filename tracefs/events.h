/* The probes in dynamic_events: listing, adding and removing them. Take the lock first. */
#pragma once

#include "tracefs/definition.h"

struct listed_event {
	const char *group, *name;
	GPtrArray *defs; /* of struct event_def, in the order that they were added; never empty */
};

struct event_list {
	GPtrArray *events; /* of struct listed_event, oldest first */
	GHashTable *by_key;
};

/* `group:name`, the key of an event in tables, and its name in messages. */
char *events_key(const char *group, const char *name);

/* Leaves out the dynamic events that are not probes, such as synthetic ones. */
struct event_list *events_parse(const char *text);
struct event_list *events_list(GError **error);
const struct listed_event *events_find(const struct event_list *list, const char *group,
				       const char *name);
void events_list_free(struct event_list *list);
typedef struct event_list event_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_list, events_list_free)

/* The names of all the events in a group, the kernel's own tracepoints too. */
GPtrArray *events_names_in(const char *group);

/* Fails, saying what to do, when the kernel was built without this kind of probe. */
bool events_check_kind(enum event_kind kind, GError **error);
/* Whether the running kernel can fetch each argument. Writes nothing. */
bool events_check_fetches(const struct event_def *def, GError **error);
/* Checks `def`, and appends it. The error is the reason alone: see diagnose_refusal(). */
bool events_add(const struct event_def *def, GError **error);
/* Appends what the kernel itself once listed, which may use syntax newer than the check's. */
bool events_add_listed(const struct event_def *def, GError **error);
/* Removes all of an event's sites. One that is already gone is no failure. */
bool events_remove(const char *group, const char *name, GError **error);
