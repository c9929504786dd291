/* What --trace has the kernel fetch at each site, and how a record turns back into fields. */
#pragma once

#include "probe/spec/where.h"
#include "probe/trace/codemap.h"
#include "probe/trace/decoder.h"
#include "probe/trace/session.h"
#include "probe/trace/shared_event.h"

struct capture {
	const char *name; /* that its hits are shown under */
	const struct plan_event *event; /* as the user knows it */
	const struct plan_site *site;
	struct event_def *def; /* the kernel's */
	GPtrArray *fields; /* of struct decoder */
	bool is_filtered; /* --where speaks of its spec */
	/* For --stack, in a program. */
	struct code_place place;
	const struct formula *caller;
};

/* A record of one of the probes. */
struct captured {
	const struct capture *capture;
	struct sample sample;
	const char *comm;
};

struct captures;

/* `plan` has sites with fields, and gets the warnings. `where` may be NULL; so is `map` without
 * --stack. */
struct captures *captures_new(struct plan *plan, const struct where *where, struct codemap *map,
			      GError **error);
void captures_free(struct captures *captures);
typedef struct captures captures;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(captures, captures_free)

/* The events for the kernel. */
struct plan *captures_plan(const struct captures *captures);
/* Whether each of those has a filter in the kernel. */
bool captures_all_have_filters(const struct captures *captures);
/* Once those are added: learns the layout of their records, and sets their filters. */
bool captures_attach(struct captures *captures, const struct session *session, GError **error);
/* False for a record of anything else. */
bool captures_identify(const struct captures *captures, const struct record *record,
		       struct captured *found);
