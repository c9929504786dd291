/*
 * One instruction: where control goes next, and what it changes. It is classified from its text,
 * so that capstone and objdump serve alike: see machine_classify().
 */
#pragma once

#include "dwarf/base/bytes.h"

#include <glib.h>
#include <stdbool.h>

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
	uint32_t read; /* likewise, for those that it names as sources */
	uint32_t stored; /* likewise, for those that it copies to memory; only on aarch64 */
	uint32_t vectors_written, vectors_read; /* likewise, as machine_vector() counts */
	/* With `names_stack_slot`: the stack or frame pointer, and the distance from it. */
	int32_t slot_offset;
	uint8_t slot_base;
	uint8_t size;
	uint8_t flow; /* enum flow */
	bool writes_memory : 1;
	bool loads_pointer : 1;
	bool is_indexed : 1; /* reads an entry of a table of addresses or offsets */
	bool is_switch : 1; /* an indirect jump within its function */
	bool is_padding : 1;
	bool is_system_call : 1;
	bool is_repeated : 1; /* x86's `rep stos`: a probe fires for each element */
	bool loads_exclusive : 1; /* a load-linked */
	bool stores_exclusive : 1; /* a store-conditional */
	bool names_stack_slot : 1;
	bool stores_to_stack : 1; /* by way of the stack pointer */
	bool copies_link_register : 1; /* to anywhere but the stack */
	bool loads_stack_pointer : 1; /* from something other than itself or the frame pointer */
};

/* Whether control can go on from it to more than one place. */
static inline bool insn_forks(const struct insn *insn)
{
	return insn->flow == FLOW_BRANCH || (insn->flow == FLOW_JUMP && !insn->target);
}

static inline bool insn_is_exclusive(const struct insn *insn)
{
	return insn->loads_exclusive || insn->stores_exclusive;
}

static inline const struct insn *insn_at(const GArray *insns, guint position)
{
	return &g_array_index(insns, struct insn, position);
}

/* Of instructions in the order of their addresses: the position of the one that starts at
 * `address`, or -1. */
int insn_position(const GArray *insns, uint64_t address);
/* `list` is words between spaces, or NULL. A final `*` stands for any ending. */
bool insn_is_listed(const char *word, const char *list);
const char *insn_last_operand(const char *operands);
