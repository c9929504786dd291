/* The claims of plan/claim.h in a map: the instructions for them, and what probe does with them. */
#pragma once

#include "probe/handler/note_key.h"

int claims_new_map(GError **error);
/* Goes to `leave` if the hit is not to be shown. A departure sets COMPUTE_CLAIM. */
void claims_emit(const struct emitter *emitter, const struct claim_notes *claim, label leave);

/* One that a departure has made. */
struct claim {
	struct note_key key;
	uint64_t serial;
};

bool claims_is_open(int map, const struct claim *claim);
/* False if its call has landed, and so given a hit of its own. */
bool claims_withdraw(int map, const struct claim *claim);
