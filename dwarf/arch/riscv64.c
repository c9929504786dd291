/* The table of riscv64. capstone 4 does not know it, so objdump decodes it. */
#include "dwarf/arch/abi.h"

#include <elf.h>

static const char *const names[] = { NULL, "ra", "sp",	"gp",  "tp", "t0", "t1", "t2",
				     "s0", "s1", "a0",	"a1",  "a2", "a3", "a4", "a5",
				     "a6", "a7", "s2",	"s3",  "s4", "s5", "s6", "s7",
				     "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6" };

const struct machine riscv64_machine = {
	.name = "riscv64",
	.uts_pattern = "riscv64",
	.elf_machine = EM_RISCV,
	.word_size = 8,
	.kernel_registers = { names, G_N_ELEMENTS(names), .count = 32, .program_counter = "epc",
			      .others = "status badaddr cause orig_a0" },
	.stack_pointer = 2,
	.return_register = 10,
	.argument_count = 8,
	.arguments = { 10, 11, 12, 13, 14, 15, 16, 17 },
	.place_parameter = abi_place_in_registers,
	.objdump_name = "riscv:rv64",
	.mnemonics = { .returns = "ret",
		       .calls = "jal jalr call",
		       .jumps = "j jr tail",
		       .stops = "ebreak unimp",
		       .branches = "b*",
		       .not_branches = "bset* bclr* binv* bext*",
		       .exclusive_loads = "lr.*",
		       .exclusive_stores = "sc.*",
		       .system_calls = "ecall" },
};
