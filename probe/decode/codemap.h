/* Which file each address of a process was in when it was hit, though it may have ended since. */
#pragma once

#include "probe/decode/kernelmap.h"

struct code_place {
	const char *path; /* NULL when nothing is known to be mapped there */
	uint64_t offset; /* in that file */
	struct binary *binary; /* NULL when that very file cannot be read */
	uint64_t address; /* in `binary` */
};

struct codemap;

/* `targets` must outlive it. */
struct codemap *codemap_new(struct targets *targets);
void codemap_free(struct codemap *map);
typedef struct codemap codemap;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(codemap, codemap_free)

/* A probed file, which stays known if it is deleted. */
void codemap_add_target(struct codemap *map, const struct target *target);
struct kernelmap *codemap_kernel(const struct codemap *map);
/* Notes what a running process has mapped now. */
void codemap_add_process(struct codemap *map, int pid);
/* Call it before each pass over the stream. */
void codemap_collect(struct codemap *map);
/* Moves on to the time of a hit. */
void codemap_advance(struct codemap *map, uint64_t time);
/* Valid until the next advance. */
struct code_place codemap_find(struct codemap *map, int pid, uint64_t address);
/* For code that is in no file: see perfmap_find(). */
const char *codemap_generated(struct codemap *map, int pid, uint64_t address, uint64_t *offset);
/*
 * Notes that the kernel has a rule for the address: see probe/handler/stack_walk.h. False if it
 * must get none, as the process has replaced such code before.
 */
bool codemap_note_rule(struct codemap *map, int pid, uint64_t address);
bool codemap_has_replaced_code(struct codemap *map, int pid);
/* Whether some process may have done that since the last call. */
bool codemap_take_replacement(struct codemap *map);
