/* An event that the kernel already has, a tracepoint or an installed probe, with its own fields. */
#pragma once

#include "probe/plan/read.h"
#include "tracefs/layout.h"

struct existing {
	char *group, *name;
	struct exactness exactness;
	struct layout *layout;
	bool is_uprobe;
};

/* `probe` is the installed one of that name, or NULL. */
struct existing *existing_open(const char *group, const char *name, const struct plan_event *probe,
			       GError **error);
void existing_free(struct existing *event);
/* Appends a decoder for each field to `fields`. */
struct reader *existing_reader(const struct existing *event, GPtrArray *fields);
struct layout_field existing_field(const struct reader *reader, int read);
