/* The reads of spans: their keys, what a beginning keeps, and how an end comes by that. */
#pragma once

#include "probe/capture/capture.h"

/* Chooses the terms that the kernel is to keep as numbers. It comes before any capture. */
void span_reads_plan(struct captures *captures);
/* Whether any borrower's expression has value `position` of the lending's offers. */
bool span_reads_is_borrowed(const struct captures *captures, const struct lending *lending,
			    unsigned position);
/* Before the capture's fields, and after its pairing. */
void span_reads_add_key(struct captures *captures, struct capture *capture);
/* A tree of the capture, with the kernel's copy in place of each lent number that it has. */
struct value *span_reads_in_kernel(const struct captures *captures, const struct capture *capture,
				   const struct value *tree);
/*
 * After the last field of all: decides what goes in the notes, and what by tickets. `shows_hits`
 * unless only their keys matter.
 */
void span_reads_finish(struct captures *captures, bool shows_hits);
/* Whether keys are equal exactly if the bytes of their reads are, which is all that BPF compares.
 */
bool span_reads_have_like_keys(const struct captures *captures);
