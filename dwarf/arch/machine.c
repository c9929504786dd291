#include "dwarf/arch/machine.h"

#include <string.h>

#define VECTOR_BANK 16
#define MAX_MNEMONIC 24

uint64_t machine_read(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[machine->big_endian ? i : size - 1 - i];
	return number;
}

static enum flow flow_of(const struct mnemonics *words, const char *mnemonic)
{
	if (insn_is_listed(mnemonic, words->returns))
		return FLOW_RETURN;
	if (insn_is_listed(mnemonic, words->calls))
		return FLOW_CALL;
	if (insn_is_listed(mnemonic, words->jumps))
		return FLOW_JUMP;
	if (insn_is_listed(mnemonic, words->stops))
		return FLOW_STOP;
	if (insn_is_listed(mnemonic, words->branches) &&
	    !insn_is_listed(mnemonic, words->not_branches))
		return FLOW_BRANCH;
	return FLOW_NEXT;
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

static const char *read_word(const char *text, char word[MAX_MNEMONIC])
{
	size_t length = 0;

	for (; *text && *text != ' ' && *text != '\t'; text++)
		if (length < MAX_MNEMONIC - 1)
			word[length++] = *text;
	word[length] = '\0';
	return text + strspn(text, " \t");
}

/* Returns the operands. */
static const char *read_mnemonic(const struct machine *machine, const char *text,
				 char mnemonic[MAX_MNEMONIC])
{
	const char *operands = read_word(text, mnemonic);

	while (*operands && insn_is_listed(mnemonic, machine->mnemonics.prefixes))
		operands = read_word(operands, mnemonic);
	return operands;
}

void machine_effects(const struct machine *machine, const char *text, const struct insn *insn,
		     struct effects *effects)
{
	char mnemonic[MAX_MNEMONIC];
	g_auto(GStrv) operands = effects_split_operands(read_mnemonic(machine, text, mnemonic));

	if (!insn->is_padding)
		machine->find_effects(machine, mnemonic, operands, insn, effects);
	effects->clobbered_vectors = insn->vectors_written;
}

void machine_classify(const struct machine *machine, const char *text, struct insn *insn)
{
	const struct mnemonics *words = &machine->mnemonics;
	char mnemonic[MAX_MNEMONIC];
	const char *operands = read_mnemonic(machine, text, mnemonic);

	insn->opcode = g_str_hash(mnemonic);
	insn->flow = flow_of(words, mnemonic);
	if (insn->flow != FLOW_NEXT && insn->flow < FLOW_RETURN)
		insn->target = direct_target(insn_last_operand(operands));
	insn->is_padding = g_str_has_prefix(mnemonic, "nop");
	insn->loads_exclusive = insn_is_listed(mnemonic, words->exclusive_loads);
	insn->stores_exclusive = insn_is_listed(mnemonic, words->exclusive_stores);
	insn->is_system_call = insn_is_listed(mnemonic, words->system_calls);
	insn->is_repeated =
		g_str_has_prefix(text, "rep") && insn_is_listed(mnemonic, words->repeatable);
	insn->written = insn->is_padding || insn->flow == FLOW_JUMP ? 0 : ALL_REGISTERS;
	insn->vectors_written = insn->flow == FLOW_CALL ? ALL_REGISTERS : 0;
	if (machine->classify)
		machine->classify(machine, mnemonic, operands, insn);
	if (insn->written == ALL_REGISTERS)
		insn->writes_memory = true;
}

struct value *machine_numbered_register(const struct machine *machine G_GNUC_UNUSED,
					const char *text)
{
	text += strspn(text, "%");
	if (!*text || !strchr("xwr", *text) || !g_ascii_isdigit(text[1]))
		return NULL;
	return value_register(g_ascii_strtoull(text + 1, NULL, 10) & 31);
}

int machine_vector(const struct machine *machine, uint64_t reg)
{
	if (!machine->first_float_register)
		return -1;
	if (reg - machine->first_float_register < VECTOR_BANK)
		return (int)(reg - machine->first_float_register);
	if (reg - machine->upper_float_register < VECTOR_BANK)
		return (int)(reg - machine->upper_float_register) + VECTOR_BANK;
	return -1;
}

bool machine_is_among(const struct machine *machine, uint64_t reg, uint32_t general,
		      uint32_t vectors)
{
	int vector = machine_vector(machine, reg);

	return vector >= 0 ? vectors >> vector & 1 : reg < 32 && general >> reg & 1;
}

bool machine_may_write(const struct machine *machine, const struct insn *insn, uint64_t reg)
{
	return machine_is_among(machine, reg, insn->written, insn->vectors_written);
}

bool machine_surely_writes(const struct machine *machine, const struct insn *insn, uint64_t reg)
{
	return machine_is_among(machine, reg, insn->written == ALL_REGISTERS ? 0 : insn->written,
				insn->vectors_written == ALL_REGISTERS ? 0 : insn->vectors_written);
}

bool machine_is_argument(const struct machine *machine, uint64_t reg)
{
	int vector = machine_vector(machine, reg);

	if (vector >= 0)
		return vector < MACHINE_FLOAT_ARGUMENTS;
	return (reg < 32 && memchr(machine->arguments, (int)reg, machine->argument_count)) ||
	       (reg && reg == machine->result_address_register);
}
