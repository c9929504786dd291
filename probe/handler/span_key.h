/*
 * The key of a span that is no one number: a text, or a struct or an array of integers. A note has
 * 128 bits for its key, and those get the SipHash-1-3 of all its bytes, under a secret that each
 * trace draws. So no program can choose keys that collide, and among a million that are open the
 * chance is below 2^-88.
 */
#pragma once

#include "probe/handler/note_key.h"

/* What it takes of a scratch buffer, at record_key(). */
#define SPAN_KEY_ROOM (READ_MAX_BYTES + 17)

/* Reads it into the record, and completes the note's key. Goes to `unknown` unless it is whole. */
void span_key_emit(const struct emitter *emitter, const struct decoder *key, label unknown);
/* Completes it again, later in the same hit. */
void span_key_recall(struct assembler *code);
