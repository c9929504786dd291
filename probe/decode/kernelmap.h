/* Where in vmlinux, or in a module's file, an address of the running kernel is. */
#pragma once

#include "probe/resolve/targets.h"
#include "tracefs/kallsyms.h"

struct kernel_place {
	const struct kallsym *symbol; /* NULL when it is not known */
	/* Interned. */
	const char *function; /* that symbol without the compiler's suffixes */
	const char *label; /* `[kernel]`, or the module in brackets */
	struct binary *binary; /* NULL without a file of the running build */
	uint64_t address; /* in `binary` */
};

struct kernelmap;

/* Files are opened among `targets`, on first need. */
struct kernelmap *kernelmap_new(struct targets *targets);
void kernelmap_free(struct kernelmap *map);
/* A module that is probed, whose file may be where only the user knows. */
void kernelmap_add_module(struct kernelmap *map, const struct target *target);
/* Reads what every stack of the kernel needs, so that no hits pile up while that is done. */
void kernelmap_prepare(struct kernelmap *map);
const struct kernel_place *kernelmap_find(struct kernelmap *map, uint64_t address);
