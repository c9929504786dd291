/*
 * The running kernel's symbols. The kernel takes long to list them, so /proc/kallsyms is read at
 * most once in a process, and only as far as the questions so far have needed. What these
 * functions return lives until the process ends. They are not safe to call from two threads.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct kallsym {
	uint64_t address; /* 0 when the kernel hides it from this user */
	const char *name;
	const char *module; /* NULL in the kernel itself */
	char type; /* as nm prints it */
};

/* Of struct kallsym, in the kernel's order. NULL when they cannot be read. */
const GPtrArray *kallsyms_all(GError **error);
/* Whether the kernel shows this user only zeros for addresses. Reads very little. */
bool kallsyms_hidden(void);
/* The symbol that places in the kernel are counted from: `_text`, or else `_stext`. */
const char *kallsyms_text_name(void);
/* The address of that symbol, or an error that says how to make it visible. Reads very little. */
bool kallsyms_text(uint64_t *address, GError **error);

bool kallsyms_is_function(const struct kallsym *symbol);
/* Whether the kernel takes this name for a per-CPU variable, whose symbol is no CPU's copy. */
bool kallsyms_is_per_cpu(const char *name);
/*
 * The first symbol of this name in `module`, or anywhere if that is NULL. `count`, if given,
 * receives how many there are: the kernel refuses a probe by a name that has several. Without
 * `count`, reading stops at the first.
 */
const struct kallsym *kallsyms_find(const char *module, const char *name, unsigned *count);
/* The function that holds `address`, or NULL. Of aliases it prefers a global one. */
const struct kallsym *kallsyms_at(uint64_t address);
