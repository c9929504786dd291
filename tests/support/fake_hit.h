/* The registers and memory of a made-up process at a uprobe. */
#pragma once

#include "probe/bpf/record.h"

#define FAKE_MEMORY 0x7f0012340000
#define FAKE_MEMORY_SIZE 8192
/* Where the site and the memory are in the file, which is relocatable. */
#define FAKE_LINKED_SITE 0x1260
#define FAKE_LINKED_MEMORY 0x4000
/* The registers that DWARF numbers from 0, on x86-64 and aarch64 alike. */
#define FAKE_REGISTERS 16

struct fake_hit {
	const struct machine *machine;
	uint64_t registers[RECORD_MAX_REGISTERS]; /* as struct pt_regs */
	uint8_t memory[FAKE_MEMORY_SIZE];
	int tid, tgid, cpu;
	char comm[16];
};

/* The edges of each size of integer, pointers good and bad, and noise. */
uint64_t fake_hit_number(GRand *random);
/* Its words are such numbers, with some text between them. */
void fake_hit_fill(struct fake_hit *hit, const struct machine *machine, GRand *random);
/* Leaves zeros where it fails, as the kernel does. */
bool fake_hit_read(const struct fake_hit *hit, uint64_t address, void *to, size_t size);
uint64_t fake_hit_register(const struct fake_hit *hit, const char *name);
