/* The Trace Event format, which Perfetto and chrome://tracing open: one JSON object, as it grows.
 */
#pragma once

#include "probe/view/view.h"

struct perfetto {
	GHashTable *names; /* of the threads so far; NULL until the document has begun */
};

/* Takes over `arguments`. `duration` is NULL for an instant. */
void perfetto_append(struct perfetto *writer, GString *out, const char *name,
		     const struct record *start, const uint64_t *duration, json_object *arguments);
void perfetto_finish(struct perfetto *writer, GString *out);
void perfetto_clear(struct perfetto *writer);

/* A hit that has a $duration is a slice, and any other an instant. */
struct view *perfetto_new(void);
