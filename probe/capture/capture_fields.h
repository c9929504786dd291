/* Gives a capture a decoder for each of its fields, shown or hidden. That plans its reads. */
#pragma once

#include "probe/capture/capture.h"
#include "probe/resolve/misses.h"

/* `hidden` may be NULL. So may `misses`, for an event that the kernel already had. */
void capture_fields_add(struct captures *captures, struct capture *capture,
			const struct hidden_fields *hidden, struct misses *misses);
/* Then, for a lender: see lending.h. Its fields are in the offer only with `shows_hits`. */
void capture_fields_add_offer(struct captures *captures, struct capture *capture,
			      const struct lending *lending, bool shows_hits);
/* For the entry of a call that is judged whole, once its returns have their captures too. */
void capture_fields_add_to_call(struct captures *captures, struct capture *entry,
				const struct hidden_fields *hidden);
/* Once the engine is chosen: says which hits that may drop, and with `may_tally` which it may
 * count. */
void capture_fields_offer(const struct captures *captures, bool may_tally);
