/* What differs between processors. It follows from a file's header, so any build reads any file. */
#pragma once

#include "dwarf/elf/elffile.h"

#define MACHINE_MAX_ARGUMENT_REGISTERS 8

enum machine_id {
	MACHINE_X86_64,
	MACHINE_I386,
	MACHINE_AARCH64,
	MACHINE_ARM,
	MACHINE_PPC64,
	MACHINE_RISCV64,
	MACHINE_S390X,
};

/* Registers are DWARF's numbers. */
struct machine {
	enum machine_id id;
	const char *name;
	unsigned elf_machine;
	unsigned word_size;
	unsigned stack_pointer;
	unsigned return_register;
	unsigned entry_cfa_offset; /* the CFA less the stack pointer, at a function's entry */
	unsigned argument_count;
	uint8_t arguments[MACHINE_MAX_ARGUMENT_REGISTERS];
	bool big_endian;
};

const struct machine *machine_of_file(const struct elffile *file, GError **error);
/* By the name that uname(2) gives. */
const struct machine *machine_of_kernel(const char *uts_machine, GError **error);

bool machine_is_x86(const struct machine *machine);
/* An unsigned number of up to 8 bytes, in the machine's byte order. */
uint64_t machine_read(const struct machine *machine, const uint8_t *bytes, size_t size);
