#include "dwarf/arch/machine.h"

#include <fnmatch.h>

static const struct {
	const char *uts_pattern;
	struct machine machine;
} machines[] = {
	{ "x86_64",
	  { MACHINE_X86_64, "x86-64", EM_X86_64, 8, 7, 0, 8, 6, { 5, 4, 1, 2, 8, 9 }, false } },
	{ "i?86", { MACHINE_I386, "i386", EM_386, 4, 4, 0, 4, 0, { 0 }, false } },
	{ "aarch64",
	  { MACHINE_AARCH64,
	    "aarch64",
	    EM_AARCH64,
	    8,
	    31,
	    0,
	    0,
	    8,
	    { 0, 1, 2, 3, 4, 5, 6, 7 },
	    false } },
	{ "arm*l", { MACHINE_ARM, "arm", EM_ARM, 4, 13, 0, 0, 4, { 0, 1, 2, 3 }, false } },
	{ "ppc64",
	  { MACHINE_PPC64, "ppc64", EM_PPC64, 8, 1, 3, 0, 8, { 3, 4, 5, 6, 7, 8, 9, 10 }, true } },
	{ "ppc64le",
	  { MACHINE_PPC64,
	    "ppc64le",
	    EM_PPC64,
	    8,
	    1,
	    3,
	    0,
	    8,
	    { 3, 4, 5, 6, 7, 8, 9, 10 },
	    false } },
	{ "riscv64",
	  { MACHINE_RISCV64,
	    "riscv64",
	    EM_RISCV,
	    8,
	    2,
	    10,
	    0,
	    8,
	    { 10, 11, 12, 13, 14, 15, 16, 17 },
	    false } },
	{ "s390x", { MACHINE_S390X, "s390x", EM_S390, 8, 15, 2, 160, 5, { 2, 3, 4, 5, 6 }, true } },
};

static const struct machine *unknown_machine(const char *what, GError **error)
{
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "%s is for a processor that probe does not know\n"
		    "it knows x86-64, i386, aarch64, arm, ppc64, riscv64 and s390x",
		    what);
	return NULL;
}

const struct machine *machine_of_file(const struct elffile *file, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		const struct machine *machine = &machines[i].machine;

		if (machine->elf_machine == file->header.e_machine &&
		    machine->word_size == elffile_word_size(file) &&
		    machine->big_endian == elffile_big_endian(file))
			return machine;
	}
	return unknown_machine(file->path, error);
}

const struct machine *machine_of_kernel(const char *uts_machine, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
		if (fnmatch(machines[i].uts_pattern, uts_machine, 0) == 0)
			return &machines[i].machine;
	return unknown_machine("the running kernel", error);
}

bool machine_is_x86(const struct machine *machine)
{
	return machine->id == MACHINE_X86_64 || machine->id == MACHINE_I386;
}

uint64_t machine_read(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[machine->big_endian ? i : size - 1 - i];
	return number;
}
