#include "dwarf/arch/x86_insn.h"

#include "dwarf/arch/x86_operand.h"

#include <string.h>

#define SMALLEST_ADDRESS 0x1000
#define PREFIXES "\xf0\x2e\x3e\x26\x36\x64\x65\x66\x67\xf2\xf3"

int x86_insn_register(const struct machine *machine, const char *operand)
{
	static const char *const wide[] = { "ax al ah", "dx dl dh", "cx cl ch", "bx bl bh",
					    "si sil",	"di dil",   "bp bpl",	"sp spl" };
	static const int on_i386[] = { 0, 2, 1, 3, 6, 7, 5, 4 };
	char name[5] = { 0 };

	if (*operand++ != '%')
		return -1;
	if (operand[0] == 'r' && g_ascii_isdigit(operand[1]))
		return (int)(g_ascii_strtoull(operand + 1, NULL, 10) & 15);
	operand += *operand == 'r' || *operand == 'e';
	for (size_t i = 0; i < sizeof(name) - 1 && g_ascii_isalnum(operand[i]); i++)
		name[i] = operand[i];
	for (int i = 0; i < (int)G_N_ELEMENTS(wide); i++)
		if (insn_is_listed(name, wide[i]))
			return machine->word_size == 4 ? on_i386[i] : i;
	return -1;
}

/* Of `%xmm3`, `%ymm3` or `%zmm3`, that 3. Else -1. */
static int vector_number(const char *operand)
{
	if (operand[0] != '%' || !operand[1] || !g_str_has_prefix(operand + 2, "mm"))
		return -1;
	return (int)(g_ascii_strtoull(operand + strlen("%xmm"), NULL, 10) & 31);
}

struct value *x86_insn_vector_register(const struct machine *machine, const char *operand)
{
	int number = vector_number(operand);

	if (number < 0 || !machine->first_float_register)
		return NULL;
	return value_register(number < 16 ? machine->first_float_register + number
					  : machine->upper_float_register + number - 16);
}

static void read_reference(const char *operands, struct insn *insn)
{
	const char *number = strstr(operands, "0x");
	char *end;

	if (!number)
		return;

	uint64_t magnitude = g_ascii_strtoull(number, &end, 16);
	uint64_t written = number > operands && number[-1] == '-' ? -magnitude : magnitude;

	if (g_str_has_prefix(end, "(%rip)"))
		insn->reference = insn->address + insn->size + written;
	else if (written >= SMALLEST_ADDRESS && (*end != '(' || end[1] == ','))
		insn->reference = written;
}

static void read_effects(const struct machine *machine, const char *mnemonic, const char *operands,
			 struct insn *insn)
{
	const char *last = insn_last_operand(operands);
	int source = last > operands ? x86_insn_register(machine, operands) : -1;
	int destination = x86_insn_register(machine, last);
	bool to_memory = *last && (*last != '%' || last[3] == ':');
	bool is_string = strstr(operands, "%es:") || (strstr(operands, "si), (%") && to_memory);

	if (insn_is_listed(mnemonic, "push*")) {
		insn->written = 1U << machine->stack_pointer;
	} else if (insn->is_padding || insn->flow == FLOW_JUMP ||
		   insn_is_listed(mnemonic,
				  "endbr* cmp cmpb cmpw cmpl cmpq test* vzero* prefetch* j*")) {
		insn->written = 0;
	} else if (
		!is_string &&
		insn_is_listed(
			mnemonic,
			"mov* lea leaq leal add* adc* sub* sbb* and* or* xor* inc* dec* neg* not* "
			"sh* sa* ro* bt* bs* set* cmov* v* k* pxor cvt* xadd* xchg*") &&
		!insn_is_listed(mnemonic, "vpcmpistri vpcmpestri vmaskmovdqu")) {
		insn->written = destination >= 0 ? 1U << destination : 0;
		insn->writes_memory = to_memory;
		if (insn_is_listed(mnemonic, "xadd* xchg*")) {
			insn->written |= source >= 0 ? 1U << source : 0;
			insn->writes_memory = strchr(operands, '(');
		}
	} else if (insn_is_listed(mnemonic, "cltq")) {
		insn->written = 1U << machine->return_register;
		insn->writes_memory = false;
	} else if (insn_is_listed(mnemonic, "cmpxchg cmpxchgb cmpxchgw cmpxchgl cmpxchgq")) {
		insn->written =
			1U << machine->return_register | (destination >= 0 ? 1U << destination : 0);
		insn->writes_memory = to_memory;
	}
	if (insn_is_listed(mnemonic, "mov movb movw movl movq")) {
		insn->loads_pointer = last[0] == '%' && last[1] == 'r' && destination >= 0 &&
				      !strchr("dwb", last[strcspn(last, " ") - 1]) &&
				      operands[0] != '%' && operands[0] != '$';
	}
}

/* `lea` reads nothing, and `lock or $0,(%rsp)` is only a fence. */
static void read_stack_use(const struct machine *machine, const char *mnemonic,
			   const char *operands, struct insn *insn)
{
	const int stack_pointer = (int)machine->stack_pointer;
	const int frame_pointer = x86_insn_register(machine, "%bp");
	const char *memory = strchr(operands, '(');
	int base = memory && memory[strcspn(memory, ",)")] == ')'
			   ? x86_insn_register(machine, memory + 1)
			   : -1;
	int source = x86_insn_register(machine, operands);

	if (insn_is_listed(mnemonic, "pop popl popq")) {
		insn->names_stack_slot = true;
		insn->slot_base = stack_pointer;
	} else if ((base == stack_pointer || base == frame_pointer) && !insn->is_padding &&
		   !insn_is_listed(mnemonic, "lea* or*")) {
		while (memory > operands && !strchr(" ,*", memory[-1]))
			memory--;
		insn->names_stack_slot = true;
		insn->slot_base = base;
		insn->slot_offset = (int32_t)g_ascii_strtoll(memory, NULL, 0);
	}
	insn->stores_to_stack = insn->writes_memory && base == stack_pointer;
	if (x86_insn_register(machine, insn_last_operand(operands)) != stack_pointer)
		return;
	if (insn_is_listed(mnemonic, "lea leal leaq"))
		insn->loads_stack_pointer = base != stack_pointer && base != frame_pointer;
	else if (insn_is_listed(mnemonic, "mov movl movq xchg* pop popl popq"))
		insn->loads_stack_pointer = source != frame_pointer;
}

/* Clearing a register by `xor` does not read it. */
static uint32_t registers_read(const struct machine *machine, const char *mnemonic,
			       const char *operands)
{
	const char *last = insn_last_operand(operands);
	bool only_writes_last =
		*last == '%' && insn_is_listed(mnemonic, "mov* vmov* lea* set* pop* cvt*");
	uint32_t read = 0;

	if (insn_is_listed(mnemonic, "xor*") && x86_insn_register(machine, operands) >= 0 &&
	    x86_insn_register(machine, operands) == x86_insn_register(machine, last))
		return 0;
	for (const char *at = strchr(operands, '%'); at && (at < last || !only_writes_last);
	     at = strchr(at + 1, '%')) {
		int number = x86_insn_register(machine, at);

		read |= number < 0 ? 0 : 1U << number;
	}
	return read;
}

static uint32_t vector_bit(const char *operand)
{
	int number = vector_number(operand);

	return number < 0 ? 0 : 1U << number;
}

/* With few exceptions, an instruction changes no vector register but its last operand. */
static void read_vector_use(const char *mnemonic, const char *operands, struct insn *insn)
{
	const char *last = insn_last_operand(operands);
	const char *stem = mnemonic + (*mnemonic == 'v');
	uint32_t destination = vector_bit(last);

	for (const char *at = strchr(operands, '%'); at && at < last; at = strchr(at + 1, '%'))
		insn->vectors_read |= vector_bit(at);
	if (insn_is_listed(stem, "gather* pgather* pcmpistrm pcmpestrm* encodekey*")) {
		insn->vectors_written = ALL_REGISTERS;
		return;
	}
	if (insn_is_listed(stem, "comis* ucomis* ptest testp* pcmpistri pcmpestri* maskmovdqu")) {
		insn->vectors_read |= destination;
		return;
	}
	insn->vectors_written |= destination;
	/* This clears the register, whatever it held. */
	if (insn_is_listed(stem, "xorp* pxor*") && insn->vectors_read == destination)
		insn->vectors_read = 0;
	else if (*mnemonic == 'v' ? insn_is_listed(stem, "fm* fnm*")
				  : insn_is_listed(stem, "movhp* movlhps") ||
					    !insn_is_listed(stem, "mov* cvt* sqrt* round* pshufd"))
		insn->vectors_read |= destination;
}

static bool has_scale(const char *operands, char scale)
{
	const char *end = strchr(operands, ')');

	return end && end - operands > 2 && end[-1] == scale && strchr(", ", end[-2]);
}

void x86_insn_classify(const struct machine *machine, const char *mnemonic, const char *operands,
		       struct insn *insn)
{
	insn->is_padding |= insn_is_listed(mnemonic, "xchg*") &&
			    g_str_has_prefix(operands, "%ax,") && g_str_has_suffix(operands, "%ax");
	insn->is_indexed = (insn_is_listed(mnemonic, "movslq") && has_scale(operands, '4')) ||
			   (insn_is_listed(mnemonic, "jmp* mov movq") && has_scale(operands, '8'));
	insn->read = insn->is_padding ? 0 : registers_read(machine, mnemonic, operands);
	if (!insn->target)
		read_reference(operands, insn);
	read_effects(machine, mnemonic, operands, insn);
	if (strstr(operands, "mm"))
		read_vector_use(mnemonic, operands, insn);
	else if (insn_is_listed(mnemonic, "vzeroall fxrstor* xrstor*"))
		insn->vectors_written = ALL_REGISTERS;
	if (strstr(operands, "sp") || strstr(operands, "bp") || mnemonic[0] == 'p')
		read_stack_use(machine, mnemonic, operands, insn);
}

static bool is_one_of(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* As arch/x86/kernel/uprobes.c decides, which mostly tells nobody that it has dropped a probe. */
const char *x86_insn_uprobe_obstacle(const struct machine *machine, struct bytes bytes)
{
	bool is_64 = machine->word_size == 8;
	bool has_size_prefix = false;
	size_t at = 0;

	for (; at < bytes.size && is_one_of(bytes.data[at], PREFIXES); at++) {
		if (bytes.data[at] == 0xf0)
			return "has a lock prefix, and the kernel never fires a probe there";
		if (is_one_of(bytes.data[at], "\x2e\x3e\x26\x36"))
			return "has a segment prefix, and the kernel never fires a probe there";
		has_size_prefix |= bytes.data[at] == 0x66;
	}
	if (is_64 && at < bytes.size && (bytes.data[at] & 0xf0) == 0x40)
		at++;
	if (at >= bytes.size)
		return "is cut short";

	uint8_t opcode = bytes.data[at];
	uint8_t next = at + 1 < bytes.size ? bytes.data[at + 1] : 0;

	if ((is_one_of(opcode, "\xc4\xc5\x62") && (is_64 || next >= 0xc0)) ||
	    (opcode == 0x8f && (next & 0x1f) >= 8))
		return "is a vector (VEX or EVEX) instruction, which the kernel can run wrongly under a probe";
	if (is_one_of(
		    opcode,
		    "\x6c\x6d\x6e\x6f\xcc\xcd\xce\xcf\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb") ||
	    (opcode == 0x8e && (next >> 3 & 7) == 2))
		return "traps or is privileged, and the kernel never fires a probe there";
	if (has_size_prefix && (is_one_of(opcode, "\xe8\xe9\xeb") || (opcode & 0xf0) == 0x70 ||
				(opcode == 0x0f && (next & 0xf0) == 0x80)))
		return "is a jump with a size prefix, and the kernel never fires a probe there";
	return NULL;
}

/*
 * Whether the kernel's insn_is_nop() could take this for a nop of five bytes.
 * Besides `nopl 0(%rax,%rax)`, that goes for a jump to the next instruction, and a
 * `lea` or `mov` of a register to itself.
 */
bool x86_insn_is_nop5(struct bytes code)
{
	const size_t size = 5;
	size_t at = 0;

	if (code.size < size)
		return false;
	while (at < size - 1 &&
	       (is_one_of(code.data[at], PREFIXES) || (code.data[at] & 0xf0) == 0x40))
		at++;

	const uint8_t *opcode = code.data + at;
	size_t left = size - at;

	switch (opcode[0]) {
	case 0x90:
		return left == 1;
	case 0xe9:
		return left == 5 && memcmp(opcode + 1, "\0\0\0\0", 4) == 0;
	case 0xeb:
		return left == 2 && !opcode[1];
	case 0x89:
		return left == 2 && opcode[1] >= 0xc0 && (opcode[1] >> 3 & 7) == (opcode[1] & 7);
	case 0x8d:
		return left >= 2 && left == 1 + x86_operand_length(opcode + 1, left - 1) &&
		       opcode[1] >> 6 == 1 && !opcode[left - 1] &&
		       (opcode[1] >> 3 & 7) == (opcode[left - 2] & 7);
	default:
		return left >= 3 && opcode[0] == 0x0f && opcode[1] == 0x1f &&
		       left == 2 + x86_operand_length(opcode + 2, left - 2);
	}
}
