/* The table of aarch64. Encodings are from the Arm Architecture Reference Manual, part C4. */
#include "dwarf/arch/aarch64_aapcs.h"
#include "dwarf/arch/aarch64_effects.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

#if CS_API_MAJOR >= 6
#define CAPSTONE_ARCH CS_ARCH_AARCH64
#else
#define CAPSTONE_ARCH CS_ARCH_ARM64
#endif

#define INSN_SIZE 4
#define FRAME_POINTER 29
#define LINK_REGISTER 30
#define STACK_POINTER AARCH64_STACK_POINTER
#define PLT_STUB_INSNS 3

/* The bit of the general register that `operand` starts with, or 0. */
static uint32_t register_bit(const char *operand)
{
	operand += strspn(operand, " [");
	if (g_str_has_prefix(operand, "sp") || g_str_has_prefix(operand, "wsp"))
		return 1U << STACK_POINTER;
	if (g_str_has_prefix(operand, "fp") || g_str_has_prefix(operand, "lr"))
		return 1U << (LINK_REGISTER - (*operand == 'f'));
	return (*operand == 'x' || *operand == 'w') && g_ascii_isdigit(operand[1])
		       ? 1U << (g_ascii_strtoull(operand + 1, NULL, 10) & 31)
		       : 0;
}

/* `ldr x0, [x1, #8]!` and `ldr x0, [x1], #8` change their base too. */
static void classify_access(const char *mnemonic, const char *operands, const char *memory,
			    struct insn *insn)
{
	uint32_t named = 0;

	for (const char *at = operands; at && at < memory; at = strchr(at + 1, ','))
		named |= at + strspn(at, ", ") < memory ? register_bit(at + (*at == ',')) : 0;
	insn->written = strstr(memory, "]!") || strstr(memory, "],") ? register_bit(memory) : 0;
	if (insn->stores_exclusive) {
		insn->written |= register_bit(operands);
		insn->writes_memory = true;
	} else if (g_str_has_prefix(mnemonic, "st")) {
		insn->stored = named;
		insn->writes_memory = true;
	} else {
		insn->written |= named;
	}
}

/* __builtin_return_address(0) is `mov x0, x30`, perhaps after `xpaclri`. */
static void read_stack_use(const char *mnemonic, const char *operands, struct insn *insn)
{
	const uint32_t own_frame = 1U << STACK_POINTER | 1U << FRAME_POINTER;
	const char *memory = strchr(operands, '[');
	uint32_t source =
		insn_is_listed(mnemonic, "mov") ? register_bit(insn_last_operand(operands)) : 0;

	insn->copies_link_register = source == 1U << LINK_REGISTER ||
				     insn_is_listed(mnemonic, "xpaclri") ||
				     (memory && insn->stored & 1U << LINK_REGISTER &&
				      !(register_bit(memory) & own_frame));
	insn->stores_to_stack =
		memory && insn->writes_memory && register_bit(memory) == 1U << STACK_POINTER;
	insn->loads_stack_pointer =
		source && !(source & own_frame) && register_bit(operands) == 1U << STACK_POINTER;
}

/* Likewise, of a vector register, in any of its widths. */
static uint32_t vector_bit(const char *operand)
{
	operand += strspn(operand, " ,{");
	return *operand && strchr("bhsdqvz", *operand) && g_ascii_isdigit(operand[1])
		       ? 1U << (g_ascii_strtoull(operand + 1, NULL, 10) & 31)
		       : 0;
}

/* A load writes all that it names, and most other instructions their first operand. */
static void read_vector_use(const char *mnemonic, const char *operands, struct insn *insn)
{
	uint32_t first = vector_bit(operands), others = 0;

	for (const char *at = strchr(operands, ','); at; at = strchr(at + 1, ','))
		others |= vector_bit(at);
	if (insn_is_listed(mnemonic, "st* fcmp fcmpe fccmp*")) {
		insn->vectors_read = first | others;
	} else if ((first && *operands == '{') || insn_is_listed(mnemonic, "smstart smstop")) {
		insn->vectors_written = ALL_REGISTERS;
	} else if (*mnemonic == 'l' && mnemonic[1] == 'd') {
		insn->vectors_written = first | others;
	} else if (insn->flow == FLOW_NEXT) {
		bool keeps_some = operands[strcspn(operands, "[,")] == '[' ||
				  insn_is_listed(mnemonic, "fmla fmls bsl bit bif");

		insn->vectors_written = first;
		insn->vectors_read = others | (keeps_some ? first : 0);
	}
}

static void classify(const struct machine *machine G_GNUC_UNUSED, const char *mnemonic,
		     const char *operands, struct insn *insn)
{
	const char *memory = strchr(operands, '[');

	if (insn->flow == FLOW_BRANCH ||
	    insn_is_listed(mnemonic,
			   "cmp cmn tst ccmp ccmn fcmp* fccmp* bti yield wfe wfi sev sevl "
			   "dmb dsb isb csdb clrex prfm prfum msr"))
		insn->written = 0;
	else if (insn->flow == FLOW_RETURN ||
		 insn_is_listed(mnemonic, "paciasp pacibsp autiasp autibsp xpaclri"))
		insn->written = 1U << LINK_REGISTER;
	else if (memory &&
		 (insn_is_exclusive(insn) ||
		  insn_is_listed(mnemonic, "ldr ldrb ldrh ldrs* ldur* ldp* ldar* str strb "
					   "strh stur* stp stlr*")))
		classify_access(mnemonic, operands, memory, insn);
	else if (insn_is_listed(mnemonic,
				"ldr ldrsw mov* mvn add* adc* adr* sub* sbc* neg* and* "
				"orr orn eor eon bic* lsl lsr asr ror mul madd msub smul* "
				"umul* smadd* umadd* sdiv udiv sxt* uxt* sbf* ubf* bf* "
				"csel cset* csinc csinv csneg cinc cneg clz rbit rev* mrs "
				"fmov fcvt* scvtf ucvtf fadd fsub fmul fdiv"))
		insn->written = register_bit(operands);
	read_stack_use(mnemonic, operands, insn);
	read_vector_use(mnemonic, operands, insn);
	/* The registers that a load writes come before its memory. */
	for (const char *at = memory && *mnemonic == 'l' ? memory : operands; at && *at;
	     at = strchr(at + 1, ','))
		if (at > operands || !(insn->written & register_bit(at)) ||
		    insn->flow != FLOW_NEXT || (memory && *mnemonic == 's'))
			insn->read |= register_bit(at + (*at == ','));
}

static uint32_t word_at(struct bytes code, size_t position)
{
	uint32_t word = 0;

	if (code.size >= (position + 1) * INSN_SIZE)
		memcpy(&word, code.data + position * INSN_SIZE, INSN_SIZE);
	return GUINT32_FROM_LE(word);
}

/* Go ends most functions with zeros or small constants. Older releases put the other word where
 * control cannot come.
 */
static const char *spell_unknown(struct bytes code)
{
	uint32_t word = word_at(code, 0);

	return code.size >= INSN_SIZE && (word <= UINT16_MAX || word == 0xbea71700) ? "udf" : NULL;
}

static bool is(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}

/* nop, bti, xpaclri, and those that sign a return address. Not those that authenticate one. */
static bool is_steppable_hint(unsigned number)
{
	static const uint8_t hints[] = { 0, 7, 8, 10, 24, 25, 26, 27, 32, 34, 36, 38 };

	return memchr(hints, (int)number, sizeof(hints));
}

static bool is_probed_branch_or_system(uint32_t word)
{
	const uint32_t mrs_daif = 0xd53b4220;

	if (is(word, 0xfffff01f, 0xd503201f))
		return is_steppable_hint(word >> 5 & 0x7f);
	return is(word, 0x7c000000, 0x14000000) || /* b, bl */
	       is(word, 0x7c000000, 0x34000000) || /* cbz, tbz and their opposites */
	       is(word, 0xff000010, 0x54000000) || /* b.cond */
	       (is(word, 0xff9ffc1f, 0xd61f0000) && (word >> 21 & 3) != 3) || /* br, blr, ret */
	       is(word, 0xfffff01f, 0xd503301f) || /* barriers */
	       is(word, 0xfff80000, 0xd5080000) || /* dc, ic */
	       (is(word, 0xfff00000, 0xd5300000) && !is(word, 0xffffffe0, mrs_daif));
}

static bool is_literal_load(uint32_t word)
{
	return is(word, 0x3b000000, 0x18000000);
}

/*
 * The kernel runs a probed instruction out of line, or else simulates it. Of one that it can do
 * neither with (arm_probe_decode_insn()), it accepts the uprobe and then never plants it.
 */
static const char *uprobe_obstacle(const struct machine *machine G_GNUC_UNUSED, struct bytes code)
{
	uint32_t word = word_at(code, 0);

	if (is_literal_load(word))
		return "loads a literal, and the kernel never fires a probe there";
	/* The second holds `casp`, besides the exclusive loads and stores; the third, `cpy` and
	 * `set`. */
	if ((is(word, 0x1c000000, 0x14000000) && !is_probed_branch_or_system(word)) ||
	    is(word, 0x3f800000, 0x08000000) || is(word, 0x3b200c00, 0x19000400))
		return "can be neither stepped nor simulated, so the kernel never fires a probe there";
	return NULL;
}

/* Of what arm_probe_decode_insn() simulates: adr and adrp, b and bl, cbz and tbz, b.cond, br, blr
 * and ret. */
static bool uprobe_is_emulated(struct bytes code)
{
	uint32_t word = word_at(code, 0);

	return is(word, 0x1f000000, 0x10000000) || is(word, 0x7c000000, 0x14000000) ||
	       is(word, 0x7c000000, 0x34000000) || is(word, 0xff000010, 0x54000000) ||
	       is(word, 0xff9ffc1f, 0xd61f0000);
}

/* Only for itself does the kernel simulate a literal load into a general register. */
static const char *kprobe_obstacle(const struct machine *machine, struct bytes code)
{
	uint32_t word = word_at(code, 0);

	return is_literal_load(word) && !(word & 1U << 26) && word >> 30 != 3
		       ? NULL
		       : uprobe_obstacle(machine, code);
}

static uint64_t page_of(uint32_t adrp, uint64_t address)
{
	uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);

	return (address & ~0xfffULL) + ((int64_t)(pages << 43) >> 31);
}

/* A stub is `adrp x16, PAGE; ldr x17, [x16, #OFFSET]`, perhaps after `bti c`. */
static uint64_t plt_slot(struct bytes stub, uint64_t address)
{
	for (size_t i = 0; i < PLT_STUB_INSNS; i++) {
		uint32_t adrp = word_at(stub, i), load = word_at(stub, i + 1);

		if (is(adrp, 0x9f00001f, 0x90000010) && is(load, 0xffc003ff, 0xf9400211))
			return page_of(adrp, address + i * INSN_SIZE) + (load >> 10 & 0xfff) * 8ULL;
	}
	return 0;
}

/* `b` and `bl` count instructions, in 26 bits. */
static uint64_t branch_target(struct bytes code, uint64_t address)
{
	uint32_t word = word_at(code, 0);

	return is(word, 0x7c000000, 0x14000000) ? address + ((int32_t)(word << 6) >> 4) : 0;
}

/* `br` and `blr` */
static struct value *jump_destination(const struct machine *machine G_GNUC_UNUSED,
				      struct bytes code, uint64_t address G_GNUC_UNUSED)
{
	uint32_t word = word_at(code, 0);

	return is(word, 0xffdffc1f, 0xd61f0000) ? value_register(word >> 5 & 31) : NULL;
}

static struct value *register_operand(const struct machine *machine, const char *text)
{
	if (vector_bit(text))
		return value_register(AARCH64_V0 + __builtin_ctz(vector_bit(text)));
	return g_str_has_prefix(text, "sp") ? value_register(STACK_POINTER)
					    : machine_numbered_register(machine, text);
}

static const char *const names[] = { [LINK_REGISTER] = "lr", "sp" };

static const char saved_order[] =
	"x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 "
	"x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 lr sp pc";

static const uint8_t go_integers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

/* `mov x8, #139; svc #0`. The stack pointer is then at a struct rt_sigframe. */
static const uint8_t rt_sigreturn[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 };

const struct machine aarch64_machine = {
	.name = "aarch64",
	.uts_pattern = "aarch64",
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.kernel_registers = { names, G_N_ELEMENTS(names), .count = 32, .prefix = "x",
			      .program_counter = "pc", .others = "x30 pstate",
			      .frame_order = saved_order, .perf_order = saved_order,
			      .perf_mask = (1ULL << 33) - 1 },
	.stack_pointer = STACK_POINTER,
	.frame_pointer = FRAME_POINTER,
	.link_register = LINK_REGISTER,
	.signal_frame = { { rt_sigreturn, sizeof(rt_sigreturn) },
			  .offset = 312,
			  .count = 33,
			  .stack_offset = 144 },
	.preserved_registers = 0x7ffU << 19, /* x19 to x29 */
	.argument_count = 8,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.second_return_register = 1,
	.result_address_register = 8,
	.first_float_register = AARCH64_V0,
	.upper_float_register = AARCH64_V0 + 16,
	.place_parameter = aarch64_aapcs_parameter,
	.place_object_result = aarch64_aapcs_result,
	.go = { { go_integers, sizeof(go_integers) },
		16,
		.goroutine = 28,
		.thread_variable = "runtime.tls_g",
		.arguments_offset = 8,
		.return_column = LINK_REGISTER },
	.relative_relocation = R_AARCH64_RELATIVE,
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.plt_slot = plt_slot,
	.tls = { "thread.uw.tp_value", false, 16, 0, R_AARCH64_TLS_TPREL, R_AARCH64_TLS_DTPMOD,
		 R_AARCH64_TLSDESC, .is_saved_late = true },
	.capstone = { true, false, CAPSTONE_ARCH, CS_MODE_LITTLE_ENDIAN },
	.objdump_name = "aarch64",
	.insn_size = INSN_SIZE,
	.spell_unknown = spell_unknown,
	.mnemonics = { .returns = "ret*",
		       .calls = "bl blr*",
		       .jumps = "b br braa* brab*",
		       .stops = "brk udf",
		       .branches = "b.* bc.* cb* tbz tbnz",
		       .exclusive_loads = "ldxr* ldaxr* ldxp ldaxp",
		       .exclusive_stores = "stxr* stlxr* stxp stlxp",
		       .system_calls = "svc" },
	.classify = classify,
	.finds_all_returns = true,
	.branch_target = branch_target,
	.jump_destination = jump_destination,
	.find_effects = aarch64_effects_find,
	.finds_reads = true,
	.uprobe_obstacle = uprobe_obstacle,
	.uprobe_is_emulated = uprobe_is_emulated,
	.kprobe_obstacle = kprobe_obstacle,
	.register_operand = register_operand,
	.watches_before_write = true,
};
