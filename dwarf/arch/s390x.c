/* The table of s390x. */
#include "dwarf/arch/abi.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

#if CS_API_MAJOR >= 6
#define CAPSTONE_ARCH CS_ARCH_SYSTEMZ
#else
#define CAPSTONE_ARCH CS_ARCH_SYSZ
#endif

static void classify(const struct machine *machine G_GNUC_UNUSED,
		     const char *mnemonic G_GNUC_UNUSED, const char *operands, struct insn *insn)
{
	if (insn->flow == FLOW_JUMP && strcmp(operands, "%r14") == 0)
		insn->flow = FLOW_RETURN;
}

const struct machine s390x_machine = {
	.name = "s390x",
	.uts_pattern = "s390x",
	.elf_machine = EM_S390,
	.word_size = 8,
	.big_endian = true,
	.kernel_registers = { .count = 16, .prefix = "r" },
	.stack_pointer = 15,
	.entry_cfa_offset = 160,
	.return_register = 2,
	.argument_count = 5,
	.arguments = { 2, 3, 4, 5, 6 },
	.place_parameter = abi_place_in_registers,
	.capstone = { true, false, CAPSTONE_ARCH, CS_MODE_BIG_ENDIAN },
	.objdump_name = "s390:64-bit",
	.mnemonics = { .calls = "brasl bras basr",
		       .jumps = "j jg br",
		       .branches =
			       "j* br* bcr cij* cgij* crj* cgrj* clij* clgij* clrj* clgrj* ber bner",
		       .system_calls = "svc" },
	.classify = classify,
	.register_operand = machine_numbered_register,
};
