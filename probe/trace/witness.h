/* Counts the hits of tracepoints whose programs the kernel has skipped: see program_emit_witness().
 */
#pragma once

#include "probe/bpf/record.h"
#include "probe/capture/existing.h"

struct witnesses;

struct witnesses *witness_new(void);
void witness_free(struct witnesses *witnesses);

bool witness_is_needed(const struct existing *tracepoint);
bool witness_add(struct witnesses *witnesses, const struct environment *environment,
		 const struct existing *tracepoint, GError **error);
/* Both while all the programs and witnesses run. */
void witness_start(struct witnesses *witnesses, const volatile struct globals *globals);
uint64_t witness_skipped(const struct witnesses *witnesses, const volatile struct globals *globals);
