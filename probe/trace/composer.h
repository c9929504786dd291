/*
 * From records to hits. It joins each to the entry of its call, to the call that it is within and
 * to the beginning of its span, judges it, and teaches the kernel whatever spares later records.
 */
#pragma once

#include "probe/trace/composer_hits.h"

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
