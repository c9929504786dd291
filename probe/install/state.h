/*
 * What the kernel does not keep of a probe: its spec, its source lines and its file's identity.
 * It is one file with the journal, so that one rename both records a change and closes it.
 */
#pragma once

#include "probe/install/journal.h"
#include "tracefs/events.h"

struct state {
	/* From events_key() to struct plan_event, with definitions as the kernel lists them. */
	GHashTable *events;
	struct journal *journal; /* NULL between commands */
};

/* A file that is missing, damaged, of another version or of an earlier boot gives an empty one. */
struct state *state_load(void);
struct state *state_parse(const char *text, size_t size, GError **error);
/* An empty state is stored as no file. */
bool state_save(const struct state *state, GError **error);
/* Removes the file. False if it is still there. */
bool state_discard(void);
/* Shares the events, and has no journal. */
struct state *state_copy_events(const struct state *state);
void state_free(struct state *state);
typedef struct state state;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(state, state_free)

/* Keeps a copy of an event that was just added, with the definitions that the kernel lists. */
void state_remember(struct state *state, const struct plan_event *event,
		    const struct listed_event *listed);
void state_forget(struct state *state, const char *group, const char *name);
/* A described copy of `listed`; NULL unless the state knows each of the kernel's lines. */
struct plan_event *state_describe(const struct state *state, const struct listed_event *listed);
/* Forgets the events that the kernel no longer has. True if there were any. */
bool state_prune(struct state *state, const struct event_list *listed);
