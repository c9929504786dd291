/* The tables of x86-64 and i386. */
#include "dwarf/arch/abi.h"
#include "dwarf/arch/x86_effects.h"
#include "dwarf/arch/x86_insn.h"
#include "dwarf/arch/x86_operand.h"
#include "dwarf/arch/x86_sysv.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

#define PLT_STUB_SIZE 16
#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define INDIRECT 0xff
#define ENDBR_PREFIX 0xf3

static int64_t displacement(const uint8_t *bytes)
{
	int32_t stored;

	memcpy(&stored, bytes, sizeof(stored));
	return GINT32_FROM_LE(stored);
}

/* A stub is `jmp *SLOT(%rip)`, perhaps after `endbr64` and `bnd`. */
static uint64_t plt_slot(struct bytes stub, uint64_t address)
{
	const uint8_t *jump =
		stub.size ? memmem(stub.data, MIN(stub.size, PLT_STUB_SIZE), "\xff\x25", 2) : NULL;
	size_t end = jump ? jump + 6 - stub.data : 0;

	return jump && end <= stub.size ? address + end + displacement(jump + 2) : 0;
}

/* Of a conditional jump, 7x with one byte of displacement or 0f 8x with four: that x. Else -1. */
static int condition_code(struct bytes code)
{
	if (code.size >= 2 && code.data[0] >> 4 == 7)
		return code.data[0] & 15;
	if (code.size >= 6 && code.data[0] == 0x0f && code.data[1] >> 4 == 8)
		return code.data[1] & 15;
	return -1;
}

static uint64_t branch_target(struct bytes code, uint64_t address)
{
	if (code.size >= 2 && (code.data[0] == SHORT_JUMP || code.data[0] >> 4 == 7))
		return address + 2 + (int8_t)code.data[1];
	if (code.size >= 5 && (code.data[0] == CALL || code.data[0] == JUMP))
		return address + 5 + displacement(code.data + 1);
	/* `call *SLOT(%rip)` and `jmp *SLOT(%rip)` have the layout of a long conditional jump. */
	if (condition_code(code) >= 0 || (code.size >= 6 && code.data[0] == INDIRECT &&
					  (code.data[1] == 0x15 || code.data[1] == 0x25)))
		return address + 6 + displacement(code.data + 2);
	return 0;
}

static struct value *flag(unsigned bit)
{
	return value_bits(value_kernel_name("%flags"), bit, 1);
}

/* The conditions come in pairs, the odd one being the opposite: Intel SDM, volume 1, table B-1. */
static struct value *branch_condition(struct bytes code)
{
	enum {
		CARRY = 0,
		PARITY = 2,
		ZERO = 6,
		SIGN = 7,
		OVERFLOW = 11
	};
	static const uint8_t first_flags[] = { OVERFLOW, CARRY,	 ZERO, CARRY,
					       SIGN,	 PARITY, SIGN, SIGN };
	const int below_or_equal = 3, less = 6, less_or_equal = 7;
	int condition = condition_code(code), pair = condition / 2;

	if (condition < 0)
		return NULL;

	struct value *holds = flag(first_flags[pair]);

	if (pair == less || pair == less_or_equal)
		holds = value_operate(OP_XOR, holds, flag(OVERFLOW));
	if (pair == below_or_equal || pair == less_or_equal)
		holds = value_operate(OP_OR, holds, flag(ZERO));
	return value_operate(OP_XOR, holds, value_constant(condition & 1));
}

static bool may_jump_to(struct bytes code, uint64_t address, uint64_t target)
{
	for (size_t end = 2; end <= code.size; end++) {
		const uint8_t *at = code.data + end;
		uint64_t distance = target - (address + end);

		if (distance == (uint64_t)(int8_t)at[-1] &&
		    (at[-2] == SHORT_JUMP || at[-2] >> 4 == 7))
			return true;
		if (end >= 5 && distance == (uint64_t)displacement(at - 4) &&
		    (at[-5] == JUMP || at[-5] >> 4 == 8))
			return true;
	}
	return false;
}

/* branch_setup_xol_ops() and push_setup_xol_ops() in arch/x86/kernel/uprobes.c, without prefixes.
 */
static bool uprobe_is_emulated(struct bytes code)
{
	const uint8_t push = 0x50, upper_registers = 0x41, nop = 0x90;

	return code.size >= 2 &&
	       ((code.data[code.data[0] == upper_registers] & ~7) == push || code.data[0] == nop ||
		code.data[0] == CALL || code.data[0] == JUMP || code.data[0] == SHORT_JUMP ||
		condition_code(code) >= 0);
}

/* The ModRM byte of `disp32(%rip)`. */
static bool may_take_address(uint8_t before)
{
	return (before & 0xc7) == 0x05;
}

static bool opens_with_ftrace(struct bytes code)
{
	return code.size && (code.data[0] == CALL || code.data[0] == ENDBR_PREFIX);
}

static struct value *register_operand(const struct machine *machine, const char *text)
{
	int number = x86_insn_register(machine, text);

	if (number < 0)
		return x86_insn_vector_register(machine, text);
	return text[2] == 'h' ? value_bits(value_register(number), 8, 8) : value_register(number);
}

/* Programs pass all on the stack. The kernel is built with -mregparm=3. */
static struct value *place_i386_parameter(const struct machine *machine,
					  const struct signature *call)
{
	static const uint8_t regparm[] = { 0, 2, 1 };
	struct bytes registers = { regparm, call->is_kernel ? sizeof(regparm) : 0 };

	return call->result->kind == TYPE_STRUCT ? NULL
						 : abi_place_word(machine, call, registers, true);
}

static const char *const x86_64_names[] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
static const char *const i386_names[] = { "ax", "cx", "dx", "bx", "sp", "bp", "si", "di" };

#define X86_SHARED                                                                                 \
	.pushes_return_address = true, .has_cfi_in_epilogues = true, .return_register = 0,         \
	.mnemonics = { .prefixes = "lock rep* bnd notrack data16 addr32 cs ds es ss rex*",         \
		       .returns = "ret* iret* sysret*",                                            \
		       .calls = "call*",                                                           \
		       .jumps = "jmp*",                                                            \
		       .stops = "ud2* hlt int3",                                                   \
		       .branches = "j* loop* xbegin",                                              \
		       .repeatable = "stos* movs* cmps* scas* lods*",                              \
		       .system_calls = "syscall sysenter" },                                       \
	.classify = x86_insn_classify, .finds_all_returns = true, .branch_target = branch_target,  \
	.uprobe_obstacle = x86_insn_uprobe_obstacle, .opens_with_ftrace = opens_with_ftrace,       \
	.marker_nop = { (const uint8_t *)"\x90", 1 }, .marks_immediates = true,                    \
	.register_operand = register_operand, .may_jump_to = may_jump_to, .finds_reads = true,     \
	.branch_condition = branch_condition, .jump_destination = x86_operand_destination,         \
	.find_effects = x86_effects_find

/* `test %al,%al`: the caller of a variadic function puts the number of vector arguments there. */
static bool tests_vector_count(struct bytes code)
{
	return code.size >= 2 && code.data[0] == 0x84 && code.data[1] == 0xc0;
}

static const uint8_t go_integers[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11 };

/* `mov $15,%rax; syscall`. The stack pointer is then at a struct ucontext. */
static const uint8_t rt_sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
static const uint8_t sigcontext[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };

const struct machine x86_64_machine = {
	X86_SHARED,
	.name = "x86-64",
	.uts_pattern = "x86_64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.user_end = 1ULL << 56,
	.kernel_registers = { x86_64_names, G_N_ELEMENTS(x86_64_names), .count = 16, .prefix = "r",
			      .program_counter = "ip", .others = "flags cs ss orig_ax",
			      .frame_order =
				      "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp ss",
			      .perf_order =
				      "ax bx cx dx si di bp sp ip r8 r9 r10 r11 r12 r13 r14 r15",
			      .perf_mask = 0xff01ff },
	.stack_pointer = 7,
	.frame_pointer = 6,
	.entry_cfa_offset = 8,
	.signal_frame = { { rt_sigreturn, sizeof(rt_sigreturn) },
			  40,
			  sizeof(sigcontext),
			  sigcontext,
			  .stack_offset = 16 },
	.preserved_registers = 1U << 3 | 1U << 6 | 0xfU << 12, /* %rbx, %rbp, %r12 to %r15 */
	.argument_count = 6,
	.arguments = { 5, 4, 1, 2, 8, 9 },
	.second_return_register = 1,
	.first_float_register = 17,
	.upper_float_register = 67,
	.place_parameter = x86_sysv_parameter,
	.place_object_result = x86_sysv_result,
	.tests_vector_count = tests_vector_count,
	.uprobe_is_emulated = uprobe_is_emulated,
	.may_take_address = may_take_address,
	.go = { { go_integers, sizeof(go_integers) },
		15,
		.goroutine = 14,
		.thread_variable = "runtime.tlsg",
		.thread_offset = -8,
		.return_column = 16 },
	.relative_relocation = R_X86_64_RELATIVE,
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.plt_slot = plt_slot,
	.tls = { "thread.fsbase", true, 0, 8, R_X86_64_TPOFF64, R_X86_64_DTPMOD64, R_X86_64_TLSDESC,
		 .is_saved_late = false },
	.capstone = { true, true, CS_ARCH_X86, CS_MODE_64 },
	.objdump_name = "i386:x86-64",
	.finds_all_references = true,
	.uprobe_may_push = x86_insn_is_nop5,
	.kprobe_pc_excess = 1,
	.landing_pad_size = 4,
	.has_relative_patch_tables = true,
};

const struct machine i386_machine = {
	X86_SHARED,
	.name = "i386",
	.uts_pattern = "i?86",
	.wide_kernel = "x86_64",
	.elf_machine = EM_386,
	.word_size = 4,
	.kernel_registers = { i386_names, G_N_ELEMENTS(i386_names), .count = 8,
			      .program_counter = "ip",
			      .others = "flags cs ss ds es fs gs orig_ax" },
	.stack_pointer = 4,
	.entry_cfa_offset = 4,
	.preserved_registers = 1U << 3 | 7U << 5, /* %ebx, %ebp, %esi, %edi */
	.place_parameter = place_i386_parameter,
	.capstone = { true, true, CS_ARCH_X86, CS_MODE_32 },
	.objdump_name = "i386",
};
