/* A spec's arguments at one site: each with its name, and its value or why it has none. */
#pragma once

#include "probe/resolve/query.h"
#include "probe/spec/spec.h"
#include "probe/typing/typing.h"

/* Of struct field. */
GPtrArray *arguments_at(const struct spec *spec, const struct typing_place *place, GError **error);
/* Whether the spec or the options name what only holds its value after the site's prologue. */
bool arguments_need_frame(const struct spec *spec, const struct site *site,
			  const struct query *query);
