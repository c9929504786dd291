/* The table of 32-bit Arm, with Thumb. */
#include "dwarf/arch/abi.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

static void classify(const struct machine *machine G_GNUC_UNUSED, const char *mnemonic,
		     const char *operands, struct insn *insn)
{
	if ((insn->flow == FLOW_JUMP && strcmp(operands, "lr") == 0) ||
	    (insn_is_listed(mnemonic, "pop pop.w") && strstr(operands, "pc")))
		insn->flow = FLOW_RETURN;
}

static const char *const names[] = { [11] = "fp", "ip", "sp", "lr", "pc" };

const struct machine arm_machine = {
	.name = "arm",
	.uts_pattern = "arm*l",
	.wide_kernel = "aarch64",
	.elf_machine = EM_ARM,
	.word_size = 4,
	.kernel_registers = { names, G_N_ELEMENTS(names), .count = 16, .prefix = "r",
			      .program_counter = "pc", .others = "cpsr ORIG_r0" },
	.stack_pointer = 13,
	.argument_count = 4,
	.arguments = { 0, 1, 2, 3 },
	.place_parameter = abi_place_in_registers,
	.has_thumb_bit = true,
	.capstone = { true, false, CS_ARCH_ARM, CS_MODE_ARM },
	.objdump_name = "arm",
	.mnemonics = { .calls = "bl blx",
		       .jumps = "b b.w b.n bx tbb tbh",
		       .stops = "udf*",
		       .branches = "b* cbz cbnz",
		       .not_branches = "bic* bfi* bfc* bkpt",
		       .exclusive_loads = "ldrex*",
		       .exclusive_stores = "strex*",
		       .system_calls = "svc*" },
	.classify = classify,
	.register_operand = machine_numbered_register,
};
