/*
 * Writes a JSON object straight to text, as json_append_line() would. Building one for each hit
 * takes twice as long as the hit.
 */
#pragma once

#include "probe/base/json.h"

/* Starts a member of the object that is open at the end of `out`. */
void jsonline_key(GString *out, const char *key);
/* As json_text(). */
void jsonline_text(GString *out, const char *text);
/* False, and nothing is written, if some byte would have to be escaped or checked. */
bool jsonline_plain_text(GString *out, const char *text, size_t size);
