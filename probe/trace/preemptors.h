/*
 * A real-time thread on each CPU, which a hit wakes in order to be switched out: see bpf/vectors.h.
 * Each only empties its ring, and sleeps again.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct preemptors;

/* `*rings` gets the map that has a ring for each CPU. It stays theirs. */
struct preemptors *preemptors_start(int *rings, GError **error);
void preemptors_stop(struct preemptors *all);
/* Call it often, for the CPUs that come online. */
void preemptors_keep_up(struct preemptors *all);
