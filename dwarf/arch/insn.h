/*
 * One instruction: where control goes next, what it changes, and whether it can take a probe.
 * It is classified from its text, so that capstone and objdump serve alike.
 */
#pragma once

#include "dwarf/arch/machine.h"

#define ALL_REGISTERS UINT32_MAX

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to its target, or to the next */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_STOP,
};

struct insn {
	uint64_t address;
	uint64_t target; /* 0 when it is indirect */
	uint64_t reference; /* an address or a large constant that an operand names, or 0 */
	char *text; /* only when asked for */
	uint32_t opcode; /* equal for equal mnemonics */
	uint32_t written; /* a bit for each DWARF register that it may change */
	uint8_t size;
	uint8_t flow; /* enum flow */
	int8_t stored; /* the register that it copies to memory, or -1 */
	bool writes_memory : 1;
	bool loads_pointer : 1;
	bool is_indexed : 1; /* reads an entry of a table of addresses or offsets */
	bool is_switch : 1; /* an indirect jump within its function */
	bool is_padding : 1;
	bool is_exclusive : 1; /* part of a load-linked, store-conditional pair */
	bool reads_result : 1; /* names the register that functions return in, as a source */
};

/* Whether control can go on from it to more than one place. */
static inline bool insn_forks(const struct insn *insn)
{
	return insn->flow == FLOW_BRANCH || (insn->flow == FLOW_JUMP && !insn->target);
}

/* `insn` has its address and size. x86 is in AT&T syntax. */
void insn_classify(const struct machine *machine, const char *text, struct insn *insn);

/* Why a uprobe cannot sit on the x86 instruction that `bytes` start with, or NULL. */
const char *insn_x86_obstacle(const struct machine *machine, struct bytes bytes);
/* The DWARF number of the general register that an x86 operand is, or is part of. Else -1. */
int insn_x86_register(const struct machine *machine, const char *operand);
