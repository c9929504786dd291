/* Ties --by and --hist to the fields of each site. */
#pragma once

#include "probe/trace/capture.h"
#include "probe/trace/request.h"

#define KEYS_STACK "stack"

/*
 * Refuses what no site has, or what cannot be summed. Else gives a `tally` to each capture whose
 * hits an engine can count from their readings alone. `builtins` gets a bit for each: 1 <<
 * -BUILTIN_TID.
 */
bool keys_bind(const struct summary_request *summary, struct captures *captures, unsigned *builtins,
	       GError **error);
