/* Telling the sites of one program apart, by a binary search of the program counter. */
#pragma once

#include "probe/handler/site.h"

/* Returns a label for each site, and goes to that of the hit. With one site it falls through. */
label *dispatch_emit(struct assembler *code, const struct environment *environment,
		     const GArray *sites, bool is_user, label unknown);
