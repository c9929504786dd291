/*
 * Readings as the key of a hash map. Each has its status and its size, and then a number, or bytes
 * up to a fixed length:
 *
 *     status, size | 8 bytes | status, size | 128 bytes ...
 */
#pragma once

#include "probe/bpf/reads.h"

#define KEY_PARTS_MAX_KEY 512 /* the kernel's limit */

/* Of a key with `head` bytes before those of `reads`. 0 if they cannot be one. */
unsigned key_parts_size(const struct reader *site, const GArray *reads, unsigned head);
/*
 * Points R8 at a key of `size` bytes, whose head is zeros, and fills in the rest from the record.
 * Goes to `too_long` if a text does not fit.
 */
void key_parts_emit(const struct emitter *emitter, const GArray *reads, unsigned head,
		    unsigned size, label too_long);
/* The same in probe, into zeros. False if a text does not fit. */
bool key_parts_pack(const struct reader *site, const GArray *reads, const struct reading *readings,
		    uint8_t *parts);
/* A reading that is not in the key is not read. */
void key_parts_unpack(const struct reader *site, const GArray *reads, const uint8_t *parts,
		      struct reading *readings);
