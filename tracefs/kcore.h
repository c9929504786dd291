/* The running kernel's code, as /proc/kcore shows it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct kcore;

/* Fails where the kernel has no such file, or lockdown denies it. */
struct kcore *kcore_open(GError **error);
void kcore_close(struct kcore *core);
bool kcore_read(const struct kcore *core, uint64_t address, void *bytes, size_t size,
		GError **error);
