/*
 * From records to hits. It joins each to the entry of its call, to the call that it is within and
 * to the beginning of its span, judges it, and teaches the kernel whatever spares later records.
 */
#pragma once

#include "probe/capture/calltree.h"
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

struct composer;

/* Once the engines are open. `map` may be NULL. The release and its context are filled in. */
struct composer *composer_new(const struct trace_request *request, const struct choice *choice,
			      struct codemap *map, struct learning_context around);
void composer_free(struct composer *composer);
struct learning *composer_learning(const struct composer *composer);
const struct composer_tally *composer_tally(const struct composer *composer);

/* Whether it matters to the capture's hits that none was lost between them: see struct noted_hit.
 */
bool composer_needs_stretch(const struct capture *capture);
void composer_take(struct composer *composer, const struct capture *capture,
		   const struct record *record, uint64_t stretch);
/* Says that all records up to `time` have come. */
void composer_advance(struct composer *composer, uint64_t time);
/* After the last record. `end` is when the trace has ended. */
void composer_finish(struct composer *composer, uint64_t end);
/* Hands over the next hit, or NULL. */
struct hit *composer_next(struct composer *composer);
/* Has the engine hand over what it has counted, as hits that are valid during the call. */
void composer_collect(struct composer *composer, struct engine *engine,
		      void (*take)(struct hit *hit, void *context), void *context);
/* Once it is finished: how many calls or spans had begun and not ended, and were no hits. */
uint64_t composer_count_open(const struct composer *composer);
