#include "dwarf/arch/x86_effects.h"

#include "dwarf/arch/x86_insn.h"

#include <string.h>

struct job {
	const struct machine *machine;
	const struct insn *insn;
	struct effects *effects;
};

static bool is_vector(const char *operand)
{
	return operand[0] == '%' && operand[1] && g_str_has_prefix(operand + 2, "mm");
}

/* In bytes; 0 for what is no register. */
static unsigned width_of(const struct job *job, const char *operand)
{
	char last = operand[strlen(operand) - 1];

	if (is_vector(operand))
		return operand[1] == 'z' ? 64 : operand[1] == 'y' ? 32 : 16;
	if (x86_insn_register(job->machine, operand) < 0 || strchr(operand, ':'))
		return 0;
	if (strchr("lhb", last))
		return 1;
	if (operand[1] == 'e' || last == 'd')
		return 4;
	return operand[1] == 'r' && last != 'w' ? 8 : 2;
}

/* `-8(%rbp)`, `16(%rax, %rdx, 8)` or `0x2ec9(%rip)`. NULL for one in a segment. */
static struct value *address_of(const struct job *job, const char *operand)
{
	char *rest;
	int64_t offset = g_ascii_strtoll(operand, &rest, 0);

	if (*rest != '(' || !strchr(rest, ')'))
		return *rest ? NULL : value_constant(offset);
	if (g_str_has_prefix(rest, "(%rip)"))
		return value_address(job->insn->address + job->insn->size + offset);

	g_auto(GStrv) parts = g_strsplit(rest + 1, ",", 3);
	int base = x86_insn_register(job->machine, parts[0]);
	int index = parts[1] ? x86_insn_register(job->machine, g_strchug(parts[1])) : -1;
	struct value *sum = base < 0 ? value_constant(0) : value_register(base);

	if (index >= 0)
		sum = value_operate(
			OP_ADD, sum,
			value_operate(OP_MULTIPLY, value_register(index),
				      value_constant(parts[2] ? g_ascii_strtoull(parts[2], NULL, 10)
							      : 1)));
	return value_add(sum, offset);
}

/* The register, or the `size` bytes of memory. NULL for any other. */
static struct value *place_of(const struct job *job, const char *operand, unsigned size)
{
	if (is_vector(operand))
		return x86_insn_vector_register(job->machine, operand);
	if (width_of(job, operand))
		return value_register(x86_insn_register(job->machine, operand));

	struct value *address = operand[0] == '%' ? NULL : address_of(job, operand);

	return address ? value_load(address, size) : NULL;
}

static bool is_high_byte(const struct job *job, const char *operand)
{
	return width_of(job, operand) == 1 && g_str_has_suffix(operand, "h");
}

static struct value *source_of(const struct job *job, const char *operand, unsigned size)
{
	const char *digits = operand + 1;

	if (operand[0] == '$')
		return value_constant(*digits == '-' ? (uint64_t)g_ascii_strtoll(digits, NULL, 0)
						     : g_ascii_strtoull(digits, NULL, 0));
	if (is_high_byte(job, operand))
		return value_bits(place_of(job, operand, size), 8, 8);
	return place_of(job, operand, size);
}

static unsigned size_by_suffix(char letter)
{
	static const char letters[] = "bwlq";
	const char *found = strchr(letters, letter);

	return found && letter ? 1U << (found - letters) : 0;
}

/* How many bytes a plain move copies; 0 for any other instruction. */
static unsigned size_moved(const struct job *job, const char *mnemonic, const char *from,
			   const char *to)
{
	const char *stem = mnemonic + (mnemonic[0] == 'v');

	if (insn_is_listed(stem, "movss movd"))
		return 4;
	if (insn_is_listed(stem, "movsd movlps movlpd") && (is_vector(from) || is_vector(to)))
		return 8;
	if (insn_is_listed(stem, "movb movw movl movq"))
		return size_by_suffix(stem[strlen("mov")]);
	if (insn_is_listed(stem, "mov movabs movabsq movup* movap* movdq*"))
		return width_of(job, to) ?: width_of(job, from);
	return 0;
}

/* What an instruction of two operands leaves in the second. NULL if that is not known. */
static struct value *result_of(const struct job *job, const char *mnemonic, const char *from,
			       const char *to)
{
	static const struct {
		const char *mnemonics;
		enum value_operation operation;
	} arithmetic[] = { { "add addl addq", OP_ADD },
			   { "sub subl subq", OP_SUBTRACT },
			   { "and andb andl andq", OP_AND },
			   { "shl shll shlq", OP_SHIFT_LEFT },
			   { "shr shrl shrq", OP_SHIFT_RIGHT } };
	unsigned size = size_moved(job, mnemonic, from, to);

	if (size)
		return effects_low_bytes(source_of(job, from, size), size);
	if (insn_is_listed(mnemonic, "lea leal leaq"))
		return address_of(job, from);
	if (insn_is_listed(mnemonic, "movzb* movzw* movsbw movsbl movsbq movswl movswq movslq")) {
		size = size_by_suffix(mnemonic[strlen("movz")]);
		return (mnemonic[strlen("mov")] == 'z' ? effects_low_bytes : effects_sign_extended)(
			source_of(job, from, size), size);
	}
	size = width_of(job, to);
	if (insn_is_listed(mnemonic, "xor xorl xorq") && g_str_equal(from, to))
		return value_constant(0);
	for (size_t i = 0; size && i < G_N_ELEMENTS(arithmetic); i++) {
		struct value *right = insn_is_listed(mnemonic, arithmetic[i].mnemonics)
					      ? source_of(job, from, size)
					      : NULL;

		if (right)
			return value_operate(arithmetic[i].operation, place_of(job, to, size),
					     right);
	}
	return NULL;
}

/* False for any other instruction. */
static bool use_stack(const struct job *job, const char *mnemonic, const char *operand)
{
	int word = (int)job->machine->word_size;
	g_autoptr(value) top = value_register(job->machine->stack_pointer);

	if (insn_is_listed(mnemonic, "push pushl pushq pushf*")) {
		effects_add(job->effects, value_load(value_add(value_ref(top), -word), word),
			    operand ? source_of(job, operand, word) : NULL);
		effects_add(job->effects, value_ref(top), value_add(value_ref(top), -word));
		return true;
	}

	bool leaves = insn_is_listed(mnemonic, "leave*");

	if (!leaves && !insn_is_listed(mnemonic, "pop popl popq popf*"))
		return false;

	g_autoptr(value) slot = leaves ? place_of(job, "%bp", word) : value_ref(top);

	job->effects->is_plain = leaves || (operand && width_of(job, operand) == (unsigned)word);
	job->effects->accessed = value_ref(slot);
	effects_add(job->effects, value_ref(top), value_add(value_ref(slot), word));
	if (leaves || operand)
		effects_add(job->effects, place_of(job, leaves ? "%bp" : operand, word),
			    value_load(value_ref(slot), word));
	return true;
}

/* What an instruction may change without naming it: all that `rep movs`, `cpuid` and `syscall` do.
 */
static uint32_t implicit_registers(const struct machine *machine)
{
	return machine->word_size == 8 ? 0x83f : 0xcf;
}

/* With or without the letter of a size. */
static bool is_one_of(const char *mnemonic, const char *list)
{
	g_autofree char *stem = g_strndup(mnemonic, MAX(strlen(mnemonic), 1) - 1);

	return insn_is_listed(mnemonic, list) ||
	       (size_by_suffix(mnemonic[strlen(stem)]) && insn_is_listed(stem, list));
}

/* Arithmetic on floats may trap, and so may a vector's move to a misaligned address. */
static void judge_plainness(const struct job *job, const char *mnemonic, char *const *operands)
{
	static const char *const without_memory =
		"lea nop endbr64 cltq movaps movapd movdqa pxor xorps xorpd";
	static const char *const moves =
		"mov movabs movzb* movzw* movsbl movsbq movswl movswq movslq movd movups movdqu";
	static const char *const others =
		"add sub and or xor cmp test shl shr sar neg not inc dec bt set* cmov*";
	bool is_move = is_one_of(mnemonic, moves), only_names = is_one_of(mnemonic, "lea nop");
	struct effects *effects = job->effects;

	effects->is_plain =
		job->insn->flow == FLOW_NEXT && !job->insn->is_repeated &&
		(is_move || is_one_of(mnemonic, without_memory) || is_one_of(mnemonic, others));
	for (char *const *operand = operands; effects->is_plain && !only_names && *operand;
	     operand++) {
		/* That is where the stack protector keeps its value. */
		if (!**operand || **operand == '$' || width_of(job, *operand) ||
		    (g_str_equal(*operand, "%fs:0x28") && operand[1]))
			continue;
		effects->accessed = **operand == '%' ? NULL : address_of(job, *operand);
		effects->is_plain = effects->accessed && !is_one_of(mnemonic, without_memory) &&
				    !is_one_of(mnemonic, "bt") &&
				    (is_move || !job->insn->writes_memory);
	}
}

void x86_effects_find(const struct machine *machine, const char *mnemonic, char *const *operands,
		      const struct insn *insn, struct effects *effects)
{
	struct job job = { machine, insn, effects };
	guint count = g_strv_length((char **)operands);
	const char *last = count ? operands[count - 1] : "";

	if (use_stack(&job, mnemonic, operands[0]))
		return;
	judge_plainness(&job, mnemonic, operands);
	if (insn_is_listed(mnemonic, "cltq")) {
		effects_add(effects, place_of(&job, "%rax", 0),
			    effects_sign_extended(place_of(&job, "%rax", 0), 4));
		return;
	}
	effects->clobbered = insn->written;
	if (insn->written == ALL_REGISTERS && !insn_is_listed(mnemonic, "enter*"))
		effects->clobbered = implicit_registers(machine);
	if (!*last || insn->flow != FLOW_NEXT ||
	    (!insn->written && !insn->writes_memory && !insn->vectors_written) ||
	    (is_vector(last) && !insn->vectors_written))
		return;

	unsigned width = width_of(&job, last);
	bool is_known = count == 2 && *operands[0] && !is_high_byte(&job, last);
	unsigned size = is_known ? size_moved(&job, mnemonic, operands[0], last) : 0;
	struct value *result = is_known ? result_of(&job, mnemonic, operands[0], last) : NULL;

	/* A move to a part of a register keeps the rest, which is not what this says. */
	effects->is_plain &= !result || !width || width >= sizeof(uint32_t);
	effects_add(effects, place_of(&job, last, MAX(size, 1)),
		    width && width < machine->word_size ? effects_low_bytes(result, width)
							: result);
}
