/* Entering and finding a note, be it of a call, a span or a claim, by a key on the program's stack.
 */
#pragma once

#include "probe/bpf/compute.h"
#include "probe/plan/note.h"

struct note_key {
	uint32_t id, task;
	uint64_t position, owner; /* the goroutine, or the mark */
};

#define NOTE_KEY(field) (COMPUTE_NOTE_KEY + (int)offsetof(struct note_key, field))

/* Goes to `unknown` if a read fails. */
void note_key_build(const struct emitter *emitter, const struct note *note, label unknown);
/* Computes a number of the site's reads into R0, without a record. That of -1 is 0. */
void note_key_read(const struct emitter *emitter, int number);
/* Computes several, to the stack from `slot` on. R8 gets a bit for each that fails, as -1 does. */
void note_key_keep(const struct emitter *emitter, const int *reads, unsigned count, int slot);

/* A map of notes, and where on the stack one is. Its first word is for the two functions below. */
struct note_table {
	int map;
	int slot, size;
};

/* Replaces any older one. If there is no room it drops that, and goes to `failed`. */
void note_key_enter(struct assembler *code, struct note_table table, label failed);
/* Copies it to its slot, but for the first word. At `none` the slot may hold anything. */
void note_key_find(struct assembler *code, struct note_table table, label none);
