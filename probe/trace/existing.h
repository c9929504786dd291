/* An event that the kernel already has, a tracepoint or an installed probe, with its own fields. */
#pragma once

#include "probe/plan/read.h"
#include "probe/typing/field.h"
#include "tracefs/layout.h"

struct existing {
	char *group, *name;
	struct exactness exactness;
	struct layout *layout;
	bool is_uprobe;
	GPtrArray *fields; /* of struct field, whose trees have a VALUE_KERNEL_NAME for a leaf */
};

/* `probe` is the installed one of that name, or NULL. */
struct existing *existing_open(const char *group, const char *name, const struct plan_event *probe,
			       GError **error);
void existing_free(struct existing *event);
struct reader *existing_reader(const struct existing *event);
/* The name of the field that the read is exactly, or NULL. */
const char *existing_field_of(const struct reader *reader, const struct read *read);
