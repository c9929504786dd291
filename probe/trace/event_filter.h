/* --where in the syntax of the kernel's event filters, as far as they judge it as probe does. */
#pragma once

#include "probe/trace/capture.h"

/* For a site whose reader is a fetcher, which may get more arguments for it. May return NULL. */
char *event_filter_of_probe(const struct where *where, const struct capture *capture);
/* The same for an event of the kernel's own. */
char *event_filter_of_existing(const struct where *where, const struct capture *capture);
