/* The events whose arguments the kernel fetches, and the way from their records to the sites. */
#pragma once

#include "probe/capture/capture.h"
#include "probe/trace/fetcher.h"
#include "probe/trace/session.h"

struct fetching_event {
	struct plan_event *event;
	char *filter; /* may be NULL */
	int type; /* of its records; 0 if the kernel took none of its sites */
	struct record_form *form;
};

struct fetching {
	GPtrArray *events;
	GHashTable *by_key, *by_type;
	struct record record;
};

struct fetching fetching_new(void);
void fetching_clear(struct fetching *fetching);
/* Takes over both. Only equal filters share an event. */
void fetching_add(struct fetching *fetching, struct plan *plan, const struct capture *capture,
		  struct event_def *def, char *filter);
/* Once the events exist: learns the layout of their records. */
bool fetching_open(struct fetching *fetching, const struct session *session, GError **error);
/* The record with the name of its thread, or NULL for one of any other event. */
const struct record *fetching_identify(struct fetching *fetching, const GPtrArray *by_tag,
				       const struct record *record, struct capture **capture);
