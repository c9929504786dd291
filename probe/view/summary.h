/* --count, --hist and --by: the hits of each event and key, counted, and printed at the end. */
#pragma once

#include "probe/spec/selection.h"
#include "probe/view/histogram.h"
#include "probe/view/view.h"

/* Hits with any further key are lost. */
#define SUMMARY_MAX_ROWS 100000

/* `top` is 0 for all. `events` are of struct shown_event. Both pointers must outlive it. */
struct view *summary_new(enum syntax syntax, const struct selection *selection,
			 const GPtrArray *events, enum histogram_order order, uint64_t top);
