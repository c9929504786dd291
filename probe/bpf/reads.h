/* The instructions that put one read into the record, and the way back from there. */
#pragma once

#include "probe/bpf/compute.h"

/* `number` is the read's place in the record. The error completes "it ...". */
bool reads_emit(const struct emitter *emitter, const struct read *read, unsigned number,
		GError **error);
/* How many bytes it may add to the record, beyond its slot. */
unsigned reads_room(const struct read *read);
/* What the site's records can come to, without their stacks. */
unsigned reads_capacity(const struct reader *site);
/* False for a record that is too short for the site. */
bool reads_unpack(const struct reader *site, const struct record *record, struct reading *readings);
void reads_unpack_element(const struct reader *site, int number, unsigned element,
			  struct reading *readings);
