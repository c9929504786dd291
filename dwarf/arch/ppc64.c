/* The tables of ppc64, in both byte orders. */
#include "dwarf/arch/abi.h"

#include <capstone.h>
#include <elf.h>

/* In ELFv2, callers from the same module skip the instructions that set up the TOC pointer. */
static unsigned local_entry(unsigned st_other)
{
	return PPC64_LOCAL_ENTRY_OFFSET(st_other);
}

#define PPC64_SHARED                                                                               \
	.elf_machine = EM_PPC64, .word_size = 8,                                                   \
	.kernel_registers = { .count = 32,                                                         \
			      .prefix = "gpr",                                                     \
			      .other_prefix = "r",                                                 \
			      .program_counter = "nip",                                            \
			      .others = "msr ctr link xer ccr softe trap dar dsisr" },             \
	.stack_pointer = 1, .return_register = 3, .argument_count = 8,                             \
	.arguments = { 3, 4, 5, 6, 7, 8, 9, 10 }, .has_parameter_save_area = true,                 \
	.place_parameter = abi_place_in_registers, .has_function_descriptors = true,               \
	.local_entry = local_entry, .capstone = { true, false, CS_ARCH_PPC, CS_MODE_64 },          \
	.objdump_name = "powerpc:common64", .insn_size = 4,                                        \
	.mnemonics = { .returns = "blr",                                                           \
		       .calls = "bl bla bctrl blrl",                                               \
		       .jumps = "b ba bctr",                                                       \
		       .stops = "trap",                                                            \
		       .branches = "b*",                                                           \
		       .not_branches = "bpermd bcd*",                                              \
		       .exclusive_loads = "lbarx lharx lwarx ldarx lqarx",                         \
		       .exclusive_stores = "stbcx. sthcx. stwcx. stdcx. stqcx.",                   \
		       .system_calls = "sc scv" },                                                 \
	.has_bare_registers = true, .register_operand = machine_numbered_register

const struct machine ppc64_machine = { PPC64_SHARED, .name = "ppc64", .uts_pattern = "ppc64",
				       .big_endian = true };
const struct machine ppc64le_machine = { PPC64_SHARED, .name = "ppc64le",
					 .uts_pattern = "ppc64le" };
