/*
 * A flow graph that is written by hand, one x86 instruction a line, after the rows at its address:
 *
 *     7 8      ;    test %edi,%edi
 *              ;    je 1
 *     9>a a3   ;    call 0x9000
 *     10       ; 1: ret
 *
 *     7, 7:20   a statement of line 7, at column 20 or else 3
 *     a3        one of line 3 that belongs to the inlined copy `a`
 *     9>a       the call of that copy from line 9, as it is made from LLVM's ranges
 *     >a2       gcc's entry marker of that copy, at its name in line 2
 *     =5, =a5   the instruction is of that line, which starts no statement here
 *
 * An instruction is of the last line that was named. Labels are single digits.
 */
#pragma once

#include "dwarf/code/flowgraph.h"

#define SKETCH_START 0x1000
#define SKETCH_INSN_SIZE 4
#define SKETCH_COPIES 3

enum sketch_kind {
	SKETCH_MARKERS, /* optimised by gcc */
	SKETCH_ROWS, /* optimised by LLVM */
	SKETCH_UNOPTIMISED,
};

struct sketch {
	struct flowgraph *graph; /* connected, with no pass run on it */
	struct scope root, copies[SKETCH_COPIES]; /* `a` is the first */
};

struct sketch *sketch_new(enum sketch_kind kind, const char *text);
struct sketch *sketch_new_at(enum sketch_kind kind, uint64_t start, const char *text);
void sketch_free(struct sketch *sketch);
typedef struct sketch sketch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sketch, sketch_free)

/* Of struct arrival: those at a line, after all the passes that work within one function. */
GArray *sketch_arrivals(const struct sketch *sketch, unsigned line);
/* The positions of the instructions on which their probes go, as "0 4". Frees `arrivals`. */
const char *sketch_positions(GArray *arrivals);
