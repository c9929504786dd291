/* Trees of calls merged into one: for each way down from the top, how many calls and how long. */
#pragma once

#include "probe/view/view.h"

struct totals;

struct totals *totals_new(void);
void totals_free(struct totals *totals);
void totals_add(struct totals *totals, const struct hit *tree);
/* As text or JSON. `doubt` may be NULL. */
void totals_print(struct totals *totals, const struct view *view, uint64_t lost, const char *doubt);
