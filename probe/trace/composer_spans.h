/* Hits that are made from an earlier one that probe holds: spans, pending ones, and tallies. */
#pragma once

#include "probe/trace/composer_hits.h"

/* Spares the kernel the records of hits like this one. */
void composer_spans_share_ticket(struct composer *composer, const struct captured_hit *captured,
				 const struct hit *hit);
void composer_spans_begin(struct composer *composer, struct captured_hit *captured);
void composer_spans_end(struct composer *composer, struct captured_hit *end);
/* Lists those that are still open, once the trace has ended. */
void composer_spans_finish(struct composer *composer);
/* Hands on the next of those that --pending shows, unless a hit is ready. */
void composer_spans_show_pending(struct composer *composer);

/* Has the engine hand over what it has counted, as hits that are valid during the call. */
void composer_spans_collect(struct composer *composer, struct engine *engine,
			    void (*take)(struct hit *hit, void *context), void *context);
/* Once it is finished: how many calls or spans had begun and not ended, and were no hits. */
uint64_t composer_spans_count_open(const struct composer *composer);
