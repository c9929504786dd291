/* Ties --where to the fields of each site, and to what every hit has: tid, tgid, comm and cpu. */
#pragma once

#include "probe/hit/verdict.h"
#include "probe/trace/capture.h"

#include <inttypes.h>

#define CONDITION_UNJUDGED                                                                         \
	"--where left out %" PRIu64                                                                \
	" calls that ended in a tail call, whose result and duration were not seen"

/* Refuses what could never be true. Else says which captures are filtered, and by which tests. */
bool condition_bind(const struct where *where, struct captures *captures, GError **error);
/* Only refuses, and goes by the top function alone. */
bool condition_check_calls(const struct where *where, const struct captures *captures,
			   GError **error);
/* `fields` is of struct hit_value. */
enum truth condition_judge(const struct where *where, const GArray *fields,
			   const struct record *record);
