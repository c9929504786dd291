/*
 * The names that a program gives to the code it generates, in /tmp/perf-PID.map of its own root and
 * by its own number. A line is `START SIZE name`, and a later one covers the earlier.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct perfmap;

struct perfmap *perfmap_new(int pid);
void perfmap_free(struct perfmap *map);
/* Reads what has been added to the file. */
void perfmap_update(struct perfmap *map);
/* An interned name, or NULL. Only with a name does `offset` get the distance from its start. */
const char *perfmap_find(const struct perfmap *map, uint64_t address, uint64_t *offset);
