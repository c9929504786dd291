/* A hit as a line of text or of JSON. */
#pragma once

#include "probe/trace/tracer.h"

void lines_append_text(GString *out, const struct hit *hit);
void lines_append_json(GString *out, const struct hit *hit);
