/*
 * The loops of a READ_EACH. Its bytes in the record are a table, with a row for each element:
 *
 *     the element's two cursors | a slot for each read of the body | a status byte for each
 *
 * The first loop runs the walk, and notes each element that it comes to in a new row. The second
 * runs the body once for each row. Those reads fill their usual slots, which are then copied to the
 * row, so a read needs to know nothing of the loops around it.
 *
 * The verifier follows every turn of a loop, so each has a counter with a constant bound.
 */
#pragma once

#include "probe/bpf/compute.h"

/* What the verifier may be asked to walk in the loops of one site. */
#define EACH_MAX_STEPS 192000

typedef bool (*read_emitter)(const struct emitter *emitter, const struct read *read,
			     unsigned number, GError **error);

/* `emit_read` is for those of the body. The code ends at `done`, which the caller places. */
bool each_emit(const struct emitter *emitter, const struct read *read, unsigned number, label done,
	       read_emitter emit_read, GError **error);
/* The most that its table takes of the record. */
unsigned each_room(const struct read *read);
void each_unpack(const struct read *read, struct bytes record, union slot slot,
		 struct reading *reading);
/* Returns the status of the read at `position` in the body, for one element. */
uint8_t each_result(const struct read *read, const struct reading *reading, unsigned element,
		    unsigned position, union slot *slot);
