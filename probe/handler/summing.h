/*
 * Summaries in the kernel. A hit adds to the struct tally that a hash map has for its key:
 *
 *     site, ticket, bucket, generation | the reads of --by
 *
 * A hit that finds the map full, or whose text is too long for a key, is recorded like any other,
 * and probe counts it.
 *
 * To take the tallies out while hits go on, probe raises `generation`, and waits until no program
 * is `counting` in the old one.
 */
#pragma once

#include "probe/bpf/reads.h"
#include "probe/plan/tally.h"

/* A histogram takes several for each of its own keys. */
#define SUMMING_MAX_KEYS 65536

/* The size of the site's keys, or 0 if it has none or they would be too large. */
unsigned summing_key_size(const struct reader *site, const struct tally_key *key);

/* After a site's reads. Goes on to `add`, or to `record` if the hit cannot be counted here. */
void summing_emit_key(const struct emitter *emitter, const struct tally_key *key, label add,
		      label record);
/* What all the sites of a program share. */
void summing_emit_add(struct assembler *code, const struct environment *environment, label done,
		      label record);

/* One entry of the map. A reading that is not in the key is not read. */
struct summed {
	unsigned tag, bucket, ticket;
	const uint8_t *key;
	struct tally tally;
};

/* Takes out all that has been counted so far. */
void summing_collect(const struct environment *environment, volatile struct globals *globals,
		     void (*take)(const struct summed *summed, void *context), void *context);
void summing_unpack(const struct reader *site, const struct tally_key *key,
		    const struct summed *summed, struct reading *readings);
