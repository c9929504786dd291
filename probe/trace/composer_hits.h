/* The state of a composer (composer.h), and the steps that every hit takes through it. */
#pragma once

#include "probe/capture/beginnings.h"
#include "probe/capture/calltree.h"
#include "probe/capture/join.h"
#include "probe/trace/choice.h"
#include "probe/trace/learning.h"

/* What has come of the records so far, besides hits. */
struct composer_tally {
	uint64_t lost; /* spans that could not be paired */
	uint64_t undecided; /* the hits that --where could not judge */
	const char *why_undecided; /* the last of them */
	const char *doubt; /* why hits may have been missed or misjudged; or NULL */
	uint64_t lessons; /* how often it has taught the kernel something */
};

struct composer {
	const struct trace_request *request;
	const struct captures *captures;
	struct tables *tables; /* NULL without BPF */
	struct codemap *map;
	struct join join;
	struct calltrees *trees; /* NULL unless calls are followed */
	struct beginnings *beginnings;
	struct learning *learning;
	struct reading *readings, *earlier; /* of the hit in hand, and of its beginning */
	GQueue ready; /* of struct hit */
	struct composer_tally tally;
	uint64_t copies; /* of stacks */

	/* Once it is finished. */
	uint64_t end;
	GArray *notes, *pending; /* of struct span_note and struct pending */
	guint next_pending;
};

/* With its origin, its stack and its tree. It is left out if it is in no call that counts. */
struct hit *composer_hits_begin(struct composer *composer, struct captured_hit *captured);
/* Whether it may pass --where. */
bool composer_hits_judge(const struct capture *capture, const struct decoder_source *source,
			 bool *is_undecided);
/* Takes over `hit`, and gives it its values. NULL if it is left out. */
struct hit *composer_hits_complete(const struct composer *composer, const struct capture *capture,
				   const struct decoder_source *source, struct hit *hit);
/* Takes over `hit`. */
void composer_hits_hand_on(struct composer *composer, struct hit *hit);
