/*
 * A thread's time on a CPU. The kernel's own count is brought up to date only at ticks, and no
 * helper gives the rest. So a program at each switch of tasks sums how long a thread has been off
 * its CPU, and its clock is the time less that. Only threads that have read theirs are in the map.
 */
#pragma once

#include "probe/bpf/record.h"

/* A descriptor, or -1. */
int cpu_clock_new_map(GError **error);
/* Into R0, with FAULT. It takes two words of the stack from `room` on, and one at `key`. */
bool cpu_clock_emit_read(struct assembler *code, const struct environment *environment, int room,
			 int key, GError **error);
/* Returns the descriptor that keeps the program attached, or -1. */
int cpu_clock_start(const struct environment *environment, GError **error);
