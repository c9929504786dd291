/* Events as JSON: the output of --json, and what --import reads. */
#pragma once

#include "probe/plan/plan.h"

#include <json.h>

/* A plan of 32 MiB has about 80,000 sites. */
#define PLANFILE_MAX_SIZE (32U << 20)

/* {"version": 1, "events": [...]}. `with_state` is for -l. */
json_object *planfile_format(const GPtrArray *events, bool with_state);

/*
 * Reads an untrusted document into an array of struct plan_event. Each definition is parsed and
 * checked. Of a binary, only the kind, path, module and build-id are taken.
 */
GPtrArray *planfile_parse(const char *text, size_t size, GError **error);
