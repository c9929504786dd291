/*
 * A BPF program keeps and counts only numbers. Whatever else a hit has, such as a stack or a text,
 * probe decodes once, and gives a number that stands for it:
 *
 *     the first hit with uri="/index"     is recorded. probe keeps its readings under ticket 7,
 *                                         and enters them in the kernel's map of tickets
 *     each later one                      finds 7 there, and counts by that, or keeps it in a span
 *
 * The beginning of a span that finds no ticket draws one for its own use, and is recorded with it.
 * probe drops those readings when a later record brings that ticket back.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Those up to this are probe's, and from 1. All others are for one use. */
#define TICKET_MAX_SHARED (1U << 16)

/* What the tickets of one site stand for. */
struct ticket_key {
	GArray *reads; /* of int; NULL if the site has no tickets */
	bool has_stack;
	bool is_never_shared; /* probe has to see each hit */
};
