/* What the running kernel allows of BPF, and putting programs and maps into it, by libbpf. */
#pragma once

#include "probe/bpf/record.h"

/* Fills in what the kernel can do. The error says why it takes no programs, if it does not. */
bool loader_inspect(struct environment *environment, GError **error);

/* These return a descriptor, or -1. */
int loader_load(const struct assembler *code, enum bpf_prog_type type, bool may_sleep,
		GError **error);
/* The same for a uprobe's program that is to be attached by a link of this type. */
#define LOADER_UPROBE_MULTI 48
int loader_load_for_link(const struct assembler *code, bool may_sleep, GError **error);
/* Loads a program, and has it run at a raw tracepoint until the descriptor is closed. */
int loader_attach_raw(const struct assembler *code, const char *tracepoint, GError **error);
int loader_array(size_t value_size, unsigned count, GError **error);
/* `type` is BPF_MAP_TYPE_HASH or BPF_MAP_TYPE_LRU_HASH. */
int loader_hash(enum bpf_map_type type, unsigned key_size, size_t value_size, unsigned count,
		GError **error);
/* A hash map that takes its memory as it fills, where the kernel lets probes have such a one. */
int loader_growing_hash(unsigned key_size, size_t value_size, unsigned count, GError **error);
int loader_ring(size_t size, GError **error);
/* An array with room for so many rings of a page. */
int loader_rings(unsigned count, GError **error);
/* An array of one value, which is also mapped at `*value`. */
int loader_shared(size_t size, void **value, GError **error);

bool loader_insert(int map, const void *key, const void *value, GError **error);
/* How often the kernel has skipped the program because another was running, if it says. */
uint64_t loader_skipped(int program);
