#include "dwarf/arch/aarch64_effects.h"

#include <string.h>

#define FRAME_POINTER 29

static uint64_t number_in(const char *operand)
{
	const char *digits = operand + (*operand == '#');

	return *digits == '-' ? (uint64_t)g_ascii_strtoll(digits, NULL, 0)
			      : g_ascii_strtoull(digits, NULL, 0);
}

/* NULL for what is none, and for the zero register. */
static struct value *register_in(const char *operand)
{
	if (insn_is_listed(operand, "sp wsp"))
		return value_register(AARCH64_STACK_POINTER);
	if (insn_is_listed(operand, "fp lr"))
		return value_register(FRAME_POINTER + (*operand == 'l'));
	if (!*operand || !strchr("xwbhsdqv", *operand) || !g_ascii_isdigit(operand[1]))
		return NULL;
	return value_register((strchr("xw", *operand) ? 0 : AARCH64_V0) +
			      (g_ascii_strtoull(operand + 1, NULL, 10) & 31));
}

static unsigned width_of(const char *operand)
{
	if (*operand == 'w' || (*operand == 's' && operand[1] != 'p'))
		return 4;
	if (*operand == 'b' || *operand == 'h')
		return *operand == 'b' ? 1 : 2;
	return *operand == 'q' || *operand == 'v' ? 16 : 8;
}

/* An operand, and after it perhaps `lsl #3` or `sxtw`. NULL if it is not understood. */
static struct value *source_of(char *const *operands)
{
	const char *shift = operands[1] ?: "lsl", *amount = strchr(shift, '#');
	g_autoptr(value) source =
		*operands[0] == '#' || insn_is_listed(operands[0], "xzr wzr")
			? value_constant(number_in(operands[0]))
			: effects_low_bytes(register_in(operands[0]), width_of(operands[0]));

	if (!source || !insn_is_listed(shift, "lsl* uxtw* sxtw*"))
		return NULL;
	if (*shift == 's')
		source = effects_sign_extended(g_steal_pointer(&source), 4);
	return amount ? value_operate(OP_SHIFT_LEFT, g_steal_pointer(&source),
				      value_constant(number_in(amount)))
		      : g_steal_pointer(&source);
}

static struct value *sum_of(enum value_operation operation, char *const *operands)
{
	g_autoptr(value) left = register_in(operands[0]);
	struct value *right = left && operands[1] ? source_of(operands + 1) : NULL;

	if (!operands[1])
		return g_steal_pointer(&left);
	return right ? value_operate(operation, g_steal_pointer(&left), right) : NULL;
}

/* `[x1, #8]`; with `!`, or with a number after it, it changes its base too. */
static struct value *use_address(char *const *operands, struct effects *effects)
{
	g_autofree char *inner = g_strndup(operands[0] + 1, strcspn(operands[0] + 1, "]"));
	g_auto(GStrv) parts = effects_split_operands(inner);
	struct value *address = parts[0] ? sum_of(OP_ADD, parts) : NULL;

	if (address && operands[1])
		effects_add(effects, register_in(parts[0]),
			    *operands[1] == '#'
				    ? value_add(value_ref(address), (int64_t)number_in(operands[1]))
				    : NULL);
	else if (address && g_str_has_suffix(operands[0], "!"))
		effects_add(effects, register_in(parts[0]), value_ref(address));
	return address;
}

static unsigned size_accessed(const char *mnemonic, const char *operand)
{
	switch (mnemonic[strlen(mnemonic) - 1]) {
	case 'b':
		return 1;
	case 'h':
		return 2;
	case 'w':
		return 4;
	default:
		return width_of(operand);
	}
}

/* The first `count` operands are registers, and the next is the memory. */
static bool access_memory(const char *mnemonic, char *const *operands, unsigned count,
			  struct effects *effects)
{
	g_autoptr(value) address =
		*operands[count] == '[' ? use_address(operands + count, effects) : NULL;

	effects->accessed = address ? value_ref(address) : NULL;
	effects->is_plain = address && !insn_is_listed(mnemonic, "ldraa ldrab");
	for (unsigned i = 0; address && i < count; i++) {
		unsigned size = size_accessed(mnemonic, operands[i]);
		struct value *memory =
			value_load(value_add(value_ref(address), (int64_t)i * size), size);

		if (*mnemonic == 's')
			effects_add(effects, memory,
				    source_of((char *const[]){ operands[i], NULL }));
		else
			effects_add(effects, register_in(operands[i]),
				    strchr(mnemonic, 's') ? effects_sign_extended(memory, size)
							  : memory);
	}
	return address;
}

static struct value *result_of(const char *mnemonic, char *const *sources)
{
	if (insn_is_listed(mnemonic, "mov fmov") && !strchr(sources[0], '['))
		return source_of(sources);
	if (insn_is_listed(mnemonic, "adrp adr"))
		return value_address(number_in(sources[0]));
	if (insn_is_listed(mnemonic, "add sub"))
		return sum_of(*mnemonic == 'a' ? OP_ADD : OP_SUBTRACT, sources);
	return insn_is_listed(mnemonic, "and") ? sum_of(OP_AND, sources) : NULL;
}

void aarch64_effects_find(const struct machine *machine G_GNUC_UNUSED, const char *mnemonic,
			  char *const *operands, const struct insn *insn, struct effects *effects)
{
	guint count = g_strv_length((char **)operands);
	unsigned accessed = insn_is_listed(mnemonic, "ldp ldpsw stp")
				    ? 2
				    : insn_is_listed(mnemonic, "ldr* ldur* str* stur*");

	if (accessed && count > accessed && access_memory(mnemonic, operands, accessed, effects))
		return;
	/* Any other changes no more than its first two operands, and never the stack pointer
	 * unnamed. */
	effects->clobbered = insn->written == ALL_REGISTERS ? 0 : insn->written;
	effects->is_plain =
		insn_is_listed(mnemonic,
			       "mov movz movk movn add adds sub subs and ands orr eor lsl lsr asr "
			       "sxtw ubfx cmp cmn tst cset csel nop bti") &&
		(insn->written != ALL_REGISTERS || count < 2);
	if (count < 2 || insn->flow != FLOW_NEXT ||
	    !(insn->written || strchr("bhsdqv", *operands[0])))
		return;
	effects_add(effects, register_in(operands[0]),
		    strchr(operands[0], '[') ? NULL
					     : effects_low_bytes(result_of(mnemonic, operands + 1),
								 width_of(operands[0])));
	if (insn->written == ALL_REGISTERS && count > 2)
		effects_add(effects, register_in(operands[1]), NULL);
}
