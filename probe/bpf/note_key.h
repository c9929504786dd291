/* What a note goes by in the maps of calls, spans and claims, built on the program's stack. */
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
/*
 * Into R1; changes R2. A map reuses a dropped note at once, even while it is being read. So a note
 * starts with this, and whoever has copied it looks at that again.
 */
void note_key_digest(struct assembler *code);
