/* The memory of a running process or of the kernel, read without stopping anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct memory;

/* That of the program that the process runs now; or with 0 the kernel's. */
struct memory *memory_open(int pid, GError **error);
void memory_close(struct memory *memory);
typedef struct memory memory;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(memory, memory_close)

/* How many of the bytes could be read, from the first on. */
size_t memory_read(const struct memory *memory, uint64_t address, void *to, size_t size);
/* Whether the process has ended, or runs another program. */
bool memory_is_gone(const struct memory *memory);
