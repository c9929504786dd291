/*
 * The program that runs at each hit. Opening and closing an event takes the kernel a grace period,
 * so many sites share one event, and one program. That sees only the registers, and tells the sites
 * apart by where in its page the program counter is, which loading a file does not change:
 *
 *     if this task is not in scope: return
 *     if a probe is on a branch before its site, switch as below: if that leads elsewhere, return
 *     if sites are paired, switch as below: make or find the note of the call
 *     if there are spans, likewise: take the note of an end, or make that of a plain beginning
 *     if --where has tests of a few numbers, switch as below: if those fail, return
 *     if a site reads vector registers, and the rest of --where lets it pass: have those saved
 *     claim a scratch buffer
 *     switch (pc & 0xfff)
 *     case 0x260: the reads that the rest of --where needs; if that fails, drop; the other reads
 *     ...
 *     if stacks are wanted, walk this one, and switch again
 *     look up the hit's ticket, if it has any; make the note of any other beginning
 *     if there is a summary, add the hit to that; or else
 *     add the header and the stack, and copy the record to the ring buffer, or count it as lost
 *
 * Emitting is a pure function of the sites and the environment.
 */
#pragma once

#include "probe/handler/site.h"

struct program_cost {
	unsigned insns; /* in the program */
	unsigned steps; /* of the verifier, about */
};

/* What a program can hold, less what it needs besides its sites. */
unsigned program_max_insns(const struct environment *environment);
#define PROGRAM_MAX_STEPS (FILTER_MAX_LOOPS * FILTER_LOOP_STEPS)

struct program_cost program_cost_of(const struct environment *environment,
				    const struct program_site *site);
/* Whether a program has room for the condition, beside the reads. */
bool program_can_test(const struct environment *environment, const struct reader *site,
		      const struct decoder *condition);
/* `sites` are all in one binary, and all return probes or none. Their reads have been accepted. */
void program_emit(struct assembler *code, const struct environment *environment,
		  const GArray *sites);
/*
 * The kernel runs no tracepoint's program inside another program, as in an interrupt, and before
 * Linux 6.7 it does not count that either. It does run this one, of a raw tracepoint, which counts
 * the hits for comparison with the runs.
 */
void program_emit_witness(struct assembler *code, const struct environment *environment);
/* Of one scratch buffer. */
size_t program_scratch_size(const struct environment *environment);
