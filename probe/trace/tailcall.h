/* The calls that have left their function by a jump, and will return from another: see site.h. */
#pragma once

#include "probe/trace/capture.h"

GHashTable *tailcall_new_notes(void);
/* Makes or takes a note, if the site is one of those. Returns whether the hit is to be shown. */
bool tailcall_take(GHashTable *notes, const struct capture *capture, int tid,
		   const struct reading *readings);
