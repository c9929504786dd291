/* The main loop of --trace: from the ring buffers to standard output, until the session is over. */
#pragma once

#include "probe/trace/hits.h"

/* `options->out` is filled in here. A reader that goes away is an end, not a failure. */
bool loop_run(struct session *session, struct hit_options *options, GError **error);
