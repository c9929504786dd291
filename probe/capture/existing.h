/* An event that the kernel already has, with its own fields: a tracepoint, an installed probe, a
 * timer or a watchpoint. */
#pragma once

#include "probe/plan/read.h"
#include "probe/resolve/arguments.h"
#include "probe/resolve/globals.h"
#include "tracefs/printfmt.h"

struct existing {
	char *group, *name;
	struct exactness exactness;
	struct layout *layout;
	bool is_uprobe, is_tracepoint;
	uint64_t
		period; /* in nanoseconds, if it is a timer on each CPU, without a layout; else 0 */
	struct global *watched; /* if it is a watchpoint, likewise; else NULL */
	bool is_sequel; /* it shows as the event before it, which is the same in another process */
	struct site site; /* for typing: it has no function, and its binary may have no types */
	/* Of struct field, whose trees have a VALUE_KERNEL_NAME for a leaf. */
	GPtrArray *recorded;
	GPtrArray *formats; /* the struct printfmt of each of those, or NULL */
	GPtrArray *types; /* owns the numbers that have names */
	GPtrArray *fields; /* what a hit shows: copies of the same, or the arguments */
};

/* `probe` is the installed one of that name, or NULL. */
struct existing *existing_open(const char *group, const char *name, const struct plan_event *probe,
			       bool is_tracepoint, bool is_pretty, GError **error);
struct existing *existing_timer(uint64_t period);
/* Takes over `watched`. */
struct existing *existing_watchpoint(struct global *watched, GError **error);
/* Shows those of `spec`, which are expressions over its fields. */
bool existing_take_arguments(struct existing *event, const struct spec *spec,
			     const struct query *query, GError **error);
/* How the event prints a field or a key that is just one of its own; or NULL. */
const struct printfmt *existing_format_of(const struct existing *event, const struct field *field);
bool existing_is_system_call(const struct existing *event);
void existing_free(struct existing *event);
/* Reads from its records, for perf's buffers. */
struct reader *existing_reader(const struct existing *event);
/* The name of the field that the read is exactly, or NULL. */
const char *existing_field_of(const struct reader *reader, const struct read *read);
