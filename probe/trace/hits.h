/* Turns records into the lines that --trace prints, and accounts for those that were lost. */
#pragma once

#include "probe/trace/capture.h"

struct hit_options {
	const struct captures *captures;
	const struct where *where;
	struct codemap *map; /* NULL without --stack */
	bool json;
	uint64_t max_hits; /* 0 for no limit */
	GString *out;
};

struct hits;

/* With --stack, also has the instance record stacks. */
struct hits *hits_new(const struct hit_options *options, const struct session *session,
		      GError **error);
void hits_free(struct hits *hits);
typedef struct hits hits;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hits, hits_free)

void hits_take(struct hits *hits, const struct record *record);
/* Prints the hits that have waited a whole pass for their stacks in vain, or if `last`, all. */
void hits_end_pass(struct hits *hits, bool last);
/* How many more hits are lost than were at the last call, given the stream's dropped records. */
uint64_t hits_newly_lost(struct hits *hits, uint64_t dropped);
/* Whether --max-hits have been printed. */
bool hits_are_enough(const struct hits *hits);
