/* Applying a plan, and telling the user what changed. */
#pragma once

#include "probe/cli/options.h"
#include "probe/install/apply.h"

/* With --json, the commit writes the events as its last step, and is undone if it cannot. */
struct apply *change_begin(const struct options *options, GError **error);
/* Prints the plan's warnings too, whether or not it succeeds. */
bool change_commit(const struct options *options, struct apply *apply, struct plan *plan,
		   GError **error);
/* As JSON, before the change is final. */
bool change_write_events(const GPtrArray *events, GError **error);
/* What was removed and added, on stderr, unless that was written as JSON. */
void change_report(const struct options *options, const struct plan *plan);

/* `  probe_prog:ship      (on POINT in WHERE with ARGUMENTS)`. The last two may be NULL or empty.
 */
char *change_event_line(const struct plan_event *event, const char *point, const char *where,
			const char *arguments);
/* The file or module that an event is in; NULL for the kernel itself. */
const char *change_event_place(const struct plan_event *event);
/* The names of a definition's fields, between spaces. */
char *change_field_names(const struct event_def *def);
