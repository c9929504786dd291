/* --where in the syntax of the kernel's event filters, as far as they judge it as probe does. */
#pragma once

#include "probe/capture/capture.h"

/* For a fetcher, which may get more arguments for it, or an event of the kernel's. May be NULL. */
char *event_filter_of(const struct capture *capture);
