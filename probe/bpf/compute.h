/*
 * From a value tree to the instructions that compute it, in R0. `+8(%di)` as an int becomes
 *     r3 = *(u64 *)(r6 + 112); r3 += 8                 the register, from struct pt_regs
 *     r1 = fp - 8; r2 = 4; call load                   see paging.h
 *     r9 |= r0; r0 = *(u64 *)(fp - 8)                  whether it failed, and what it gave
 * Nothing here branches, not even for a failed load or a division by zero. Each branch could double
 * the paths that the verifier walks, and a struct may have a thousand members.
 */
#pragma once

#include "probe/bpf/paging.h"
#include "probe/decode/decoder.h"
#include "probe/plan/span.h"

#define COMPUTE_BOTTOM (-512 + PAGING_STACK)

/* The stack slots that are its caller's to use. */
#define COMPUTE_SAVED(number) (-16 - 8 * (number))
/* Those that count the turns of loops, from the outermost. */
#define COMPUTE_TURN(depth) (COMPUTE_BOTTOM + 8 * (int)(depth))

/* Those below are for notes.h, at a site that is paired. */
#define COMPUTE_NOTE_KEY COMPUTE_BOTTOM
#define COMPUTE_NOW (COMPUTE_NOTE_KEY + 24)
#define COMPUTE_CLAIM (COMPUTE_NOW + 8) /* its serial number, or 0 */
#define COMPUTE_NOTE (COMPUTE_CLAIM + 8) /* starts with a copy of some of its key */
#define COMPUTE_NOTE_FAULTS (COMPUTE_NOTE + 8) /* a bit for each number */
#define COMPUTE_KEPT(number) (COMPUTE_NOTE + 16 + 8 * (number))
/* A struct span_note takes the place of the last of those. An end has its duration in `time`. */
#define COMPUTE_SPAN_START (COMPUTE_KEPT(READ_MAX_KEPT) - (int)sizeof(struct span_note))
#define COMPUTE_SPAN(field) (COMPUTE_SPAN_START + (int)offsetof(struct span_note, field))

/* A watchpoint has no notes, and keeps these there: see watchpoint.h. */
#define COMPUTE_WATCH_OLD COMPUTE_NOW
#define COMPUTE_WATCH_NEW (COMPUTE_WATCH_OLD + 8)
#define COMPUTE_WATCH_FAULTS (COMPUTE_WATCH_NEW + 8)
#define COMPUTE_WATCH_BIAS (COMPUTE_WATCH_FAULTS + 8)
#define COMPUTE_WATCH_LACKS_OLD 1
#define COMPUTE_WATCH_LACKS_NEW 2

struct emitter {
	struct assembler *code;
	const struct environment *environment;
	const struct reader *site;
	bool is_resident; /* all that it loads is, as for a read that `is_of_call` */
	bool is_at_probe; /* its registers are those there, though that is not at the site */
	bool is_first_try; /* it brings no page in, and is done again if a read fails */
	bool is_before_saving; /* so no vector register can be read yet */
	const GPtrArray *inputs; /* of struct decoder, for VALUE_INPUT */
	bool has_record; /* that holds their readings; else they are read anew */
};

/* The low `size` bytes are the value's. Changes R1 to R5. The error completes "it ...". */
bool compute_value(const struct emitter *emitter, const struct value *value, unsigned size,
		   GError **error);
/* The same, for an address in the binary of the site. */
bool compute_address(const struct emitter *emitter, const struct value *value, GError **error);
/* The helper that copies R2 bytes from R3 to R1. It fails on a page that is not resident. */
enum bpf_func_id compute_copier(const struct emitter *emitter, bool in_user_memory);
/* Whether compute_copy_word() can wait for such a page. */
bool compute_can_page_in(const struct emitter *emitter);
/* Copies likewise, at most 8 bytes and to the stack. */
void compute_copy_word(const struct emitter *emitter, bool in_user_memory);
