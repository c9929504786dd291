/* What a call goes by in the maps of notes and of claims, built on the program's stack. */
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
/* Computes a number of the site's reads into R0, without a record. */
void note_key_read(const struct emitter *emitter, int number);
