/*
 * The instructions that make and find the notes of plan/note.h, in a map that drops the least
 * recently used. They come before all else at a site, and leave the call's kept numbers on the
 * program's stack, where compute.c finds them.
 */
#pragma once

#include "probe/bpf/compute.h"
#include "probe/plan/note.h"

struct note_key {
	uint32_t id, task;
	uint64_t position, owner;
};

size_t notes_value_size(const struct environment *environment);
static inline bool notes_are_used(const struct site_notes *notes)
{
	return notes->tail.action || notes->call.action || notes->gate;
}

/* Once in a program, for the verifier, which cannot tell that a site reads only what it wrote. */
void notes_prepare(struct assembler *code, const struct environment *environment);
/* Goes to `leave` if the hit is not to be recorded, and to `lost` if a later one will be missed. */
void notes_emit(const struct emitter *emitter, const struct site_notes *notes, label leave,
		label lost);
