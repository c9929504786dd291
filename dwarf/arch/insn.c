#include "dwarf/arch/insn.h"

#include <string.h>

#define MAX_MNEMONIC 24
#define SMALLEST_ADDRESS 0x1000

/* Each is a list of words between spaces. A final `*` stands for any ending. */
struct flow_words {
	const char *returns, *calls, *jumps, *stops, *branches, *not_branches;
};

static const struct flow_words x86_words = { "ret* iret* sysret*", "call*",	      "jmp*",
					     "ud2* hlt int3",	   "j* loop* xbegin", "" };

static const struct flow_words flow_words[] = {
	[MACHINE_AARCH64] = { "ret*", "bl blr*", "b br braa* brab*", "brk udf",
			      "b.* cbz cbnz tbz tbnz", "" },
	[MACHINE_ARM] = { "", "bl blx", "b b.w b.n bx tbb tbh", "udf*", "b* cbz cbnz",
			  "bic* bfi* bfc* bkpt" },
	[MACHINE_PPC64] = { "blr", "bl bla bctrl blrl", "b ba bctr", "trap", "b*", "bpermd bcd*" },
	[MACHINE_RISCV64] = { "ret", "jal jalr call", "j jr tail", "ebreak unimp", "b*",
			      "bset* bclr* binv* bext*" },
	[MACHINE_S390X] = { "", "brasl bras basr", "j jg br", "",
			    "j* br* bcr cij* cgij* crj* cgrj* clij* clgij* clrj* clgrj* ber bner",
			    "" },
};

static bool is_listed(const char *word, const char *list)
{
	while (*list) {
		const char *at = word;

		while (*at && *at == *list) {
			at++;
			list++;
		}
		if (*list == '*' || (!*at && (*list == ' ' || !*list)))
			return true;
		while (*list && *list++ != ' ')
			continue;
	}
	return false;
}

static enum flow flow_of(const struct machine *machine, const char *mnemonic, const char *operands)
{
	const struct flow_words *words =
		machine_is_x86(machine) ? &x86_words : &flow_words[machine->id];

	if (is_listed(mnemonic, words->returns) ||
	    (machine->id == MACHINE_ARM && is_listed(mnemonic, "pop pop.w") &&
	     strstr(operands, "pc")))
		return FLOW_RETURN;
	if (is_listed(mnemonic, words->calls))
		return FLOW_CALL;
	if (is_listed(mnemonic, words->jumps))
		return strcmp(operands, "lr") == 0 || (machine->id == MACHINE_S390X &&
						       strcmp(operands, "%r14") == 0)
			       ? FLOW_RETURN
			       : FLOW_JUMP;
	if (is_listed(mnemonic, words->stops))
		return FLOW_STOP;
	if (is_listed(mnemonic, words->branches) && !is_listed(mnemonic, words->not_branches))
		return FLOW_BRANCH;
	return FLOW_NEXT;
}

static const char *last_operand(const char *operands)
{
	const char *last = operands;
	unsigned depth = 0;

	for (const char *at = operands; *at && !(at[0] == '#' && at[1] == ' '); at++) {
		depth += (*at == '(') - (*at == ')');
		if (*at == ',' && !depth)
			last = at + 1;
	}
	return last + strspn(last, " ");
}

static uint64_t direct_target(const char *operand)
{
	char *end;

	operand += *operand == '#';
	if (!g_ascii_isdigit(*operand))
		return 0;

	uint64_t target = g_ascii_strtoull(operand, &end, 0);

	return *end == '(' ? 0 : target;
}

int insn_x86_register(const struct machine *machine, const char *operand)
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
		if (is_listed(name, wide[i]))
			return machine->id == MACHINE_I386 ? on_i386[i] : i;
	return -1;
}

static void read_x86_reference(const char *operands, struct insn *insn)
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

static void read_x86_effects(const struct machine *machine, const char *mnemonic,
			     const char *operands, struct insn *insn)
{
	const char *last = last_operand(operands);
	int source = last > operands ? insn_x86_register(machine, operands) : -1;
	int destination = insn_x86_register(machine, last);
	bool to_memory = *last && (*last != '%' || last[3] == ':');
	bool is_string = strstr(operands, "%es:") || (strstr(operands, "si), (%") && to_memory);

	if (is_listed(mnemonic, "push*")) {
		insn->written = 1U << machine->stack_pointer;
	} else if (insn->is_padding || insn->flow == FLOW_JUMP ||
		   is_listed(mnemonic,
			     "endbr* cmp cmpb cmpw cmpl cmpq test* vzero* prefetch* j*")) {
		insn->written = 0;
	} else if (!is_string &&
		   is_listed(mnemonic,
			     "mov* lea leaq leal add* sub* and* or* xor* inc* dec* neg* not* "
			     "sh* sa* ro* bt* bs* set* cmov* v* k* pxor cvt* xadd* xchg*") &&
		   !is_listed(mnemonic, "vpcmpistri vpcmpestri vmaskmovdqu")) {
		insn->written = destination >= 0 ? 1U << destination : 0;
		insn->writes_memory = to_memory;
		if (is_listed(mnemonic, "xadd* xchg*")) {
			insn->written |= source >= 0 ? 1U << source : 0;
			insn->writes_memory = strchr(operands, '(');
		}
	} else if (is_listed(mnemonic, "cmpxchg cmpxchgb cmpxchgw cmpxchgl cmpxchgq")) {
		insn->written =
			1U << machine->return_register | (destination >= 0 ? 1U << destination : 0);
		insn->writes_memory = to_memory;
	}
	if (is_listed(mnemonic, "mov movb movw movl movq")) {
		insn->stored = (int8_t)(to_memory ? source : -1);
		insn->loads_pointer = last[0] == '%' && last[1] == 'r' && destination >= 0 &&
				      !strchr("dwb", last[strcspn(last, " ") - 1]) &&
				      operands[0] != '%' && operands[0] != '$';
	}
}

static bool has_scale(const char *operands, char scale)
{
	const char *end = strchr(operands, ')');

	return end && end - operands > 2 && end[-1] == scale && strchr(", ", end[-2]);
}

static void classify_x86(const struct machine *machine, const char *mnemonic, const char *operands,
			 struct insn *insn)
{
	const char *result = strstr(operands, "ax") ?: strstr(operands, "%al");

	insn->is_padding = is_listed(mnemonic, "nop*") ||
			   (is_listed(mnemonic, "xchg*") && g_str_has_prefix(operands, "%ax,") &&
			    g_str_has_suffix(operands, "%ax"));
	insn->is_indexed = (is_listed(mnemonic, "movslq") && has_scale(operands, '4')) ||
			   (is_listed(mnemonic, "jmp* mov movq") && has_scale(operands, '8'));
	insn->reads_result = result && !insn->is_padding &&
			     !(is_listed(mnemonic, "xor*") &&
			       insn_x86_register(machine, operands) ==
				       insn_x86_register(machine, last_operand(operands))) &&
			     (result < last_operand(operands) ||
			      !is_listed(mnemonic, "mov* lea* set*") || strchr(result, ')'));
	if (!insn->target)
		read_x86_reference(operands, insn);
	read_x86_effects(machine, mnemonic, operands, insn);
}

static const char *read_word(const char *text, char word[MAX_MNEMONIC])
{
	size_t length = 0;

	for (; *text && *text != ' ' && *text != '\t'; text++)
		if (length < MAX_MNEMONIC - 1)
			word[length++] = *text;
	word[length] = '\0';
	return text + strspn(text, " \t");
}

void insn_classify(const struct machine *machine, const char *text, struct insn *insn)
{
	char mnemonic[MAX_MNEMONIC];
	const char *operands = read_word(text, mnemonic);

	while (machine_is_x86(machine) && *operands &&
	       is_listed(mnemonic, "lock rep* bnd notrack data16 addr32 cs ds es ss rex*"))
		operands = read_word(operands, mnemonic);
	insn->opcode = g_str_hash(mnemonic);
	insn->flow = flow_of(machine, mnemonic, operands);
	insn->stored = -1;
	insn->written = ALL_REGISTERS;
	if (insn->flow != FLOW_NEXT && insn->flow < FLOW_RETURN)
		insn->target = direct_target(last_operand(operands));
	if (machine_is_x86(machine)) {
		classify_x86(machine, mnemonic, operands, insn);
	} else {
		insn->is_padding = is_listed(mnemonic, "nop*");
		insn->is_exclusive =
			is_listed(mnemonic, "ldxr* ldaxr* stxr* stlxr* ldxp ldaxp stxp "
					    "stlxp ldrex* strex* lwarx ldarx stwcx. stdcx.");
		if (insn->is_padding || insn->flow == FLOW_JUMP)
			insn->written = 0;
	}
	if (insn->written == ALL_REGISTERS)
		insn->writes_memory = true;
}

static bool is_one_of(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* As arch/x86/kernel/uprobes.c decides, which mostly tells nobody that it has dropped a probe. */
const char *insn_x86_obstacle(const struct machine *machine, struct bytes bytes)
{
	bool is_64 = machine->id == MACHINE_X86_64;
	bool has_size_prefix = false;
	size_t at = 0;

	for (; at < bytes.size &&
	       is_one_of(bytes.data[at], "\xf0\x2e\x3e\x26\x36\x64\x65\x66\x67\xf2\xf3");
	     at++) {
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
