/*
 * The Trace Event format, which Perfetto and chrome://tracing open: one JSON object, as it grows.
 * Slices on one track must nest, and Perfetto drops those that only overlap. So each goroutine has
 * a track of its own, and a thread whose fibers overlap gets further ones.
 */
#pragma once

#include "probe/view/view.h"

struct perfetto {
	GHashTable *runners; /* the threads and goroutines so far; may be NULL */
	int extra_tracks;
	bool has_events;
};

/* The `tid` for what lasts from `start` to `end`. `goroutine` may be 0. It may append its name. */
int perfetto_choose_track(struct perfetto *writer, GString *out, const struct record *start,
			  uint64_t goroutine, uint64_t end);
/* Takes over `arguments`. `duration` is NULL for an instant. */
void perfetto_append(struct perfetto *writer, GString *out, const char *name,
		     const struct record *start, int track, const uint64_t *duration,
		     json_object *arguments);
void perfetto_finish(struct perfetto *writer, GString *out);
void perfetto_clear(struct perfetto *writer);

/* A hit that has a $duration is a slice, and any other an instant. */
struct view *perfetto_new(void);
