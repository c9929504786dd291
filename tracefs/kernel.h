/* Facts about the running kernel. None of them needs tracefs, or mounts it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* As `uname -r` prints it. */
const char *kernel_release(void);
/* In hex, of a loaded module or, for NULL, of the kernel. NULL when it is not known. */
char *kernel_build_id(const char *module);
/* `module` is spelled as the kernel spells it, with `_` for `-`. A built-in one is not loaded. */
bool kernel_module_loaded(const char *module);
/* Whether lockdown is at `confidentiality`, which forbids probes. */
bool kernel_locked_down(void);
/* Whether it, and the processor, let a program have a shadow stack. */
bool kernel_allows_shadow_stacks(void);

/* These take run-time addresses, and say false for what this user may not know. */
/* The list is in debugfs, so it is unknown where that is not mounted. */
bool kernel_is_blacklisted(uint64_t address);
/* Code or data that was freed after boot. Reads kallsyms. */
bool kernel_is_init_memory(uint64_t address);
