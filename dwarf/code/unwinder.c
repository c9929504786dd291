#include "dwarf/code/unwinder.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/unwind.h"
#include "dwarf/names/demangle.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 16
#define MAX_INSNS_AHEAD 8

struct rules {
	uint64_t address;
	Dwarf_Frame *frame; /* NULL where there are none */
	uint64_t changed; /* a bit for each register that has one */
};

struct evaluation {
	const struct unwinder *state;
	const struct machine *machine;
	uint64_t cfa;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
};

bool unwinder_read(const struct unwinder *state, const struct machine *machine, uint64_t address,
		   uint64_t *word)
{
	for (const struct stack_copy *copy = state->copies; copy->memory.data; copy++) {
		uint64_t offset = address - copy->start;

		if (offset <= copy->memory.size &&
		    copy->memory.size - offset >= machine->word_size) {
			*word = machine_read(machine, copy->memory.data + offset,
					     machine->word_size);
			return true;
		}
	}
	return false;
}

bool unwinder_knows(const struct unwinder *state, uint64_t reg)
{
	return reg < UNWINDER_REGISTERS && state->known >> reg & 1;
}

static bool push(struct evaluation *run, uint64_t number)
{
	if (run->depth == MAX_DEPTH)
		return false;
	run->stack[run->depth++] = number;
	return true;
}

static bool push_register(struct evaluation *run, uint64_t number, uint64_t offset)
{
	return unwinder_knows(run->state, number) &&
	       push(run, run->state->registers[number] + offset);
}

/* These are all that the rules for PLT stubs, signal frames and realigned stacks use. */
static bool combine(struct evaluation *run, uint8_t atom)
{
	if (run->depth < 2)
		return false;

	uint64_t right = run->stack[--run->depth], left = run->stack[--run->depth];

	switch (atom) {
	case DW_OP_plus:
		return push(run, left + right);
	case DW_OP_minus:
		return push(run, left - right);
	case DW_OP_and:
		return push(run, left & right);
	case DW_OP_ge:
		return push(run, (int64_t)left >= (int64_t)right);
	case DW_OP_shl:
		return right < 64 && push(run, left << right);
	default:
		return false;
	}
}

static bool apply(struct evaluation *run, const Dwarf_Op *op)
{
	uint64_t *top = run->depth ? &run->stack[run->depth - 1] : NULL;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(run, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(run, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(run, op->atom - DW_OP_breg0, op->number);
	switch (op->atom) {
	case DW_OP_bregx:
		return push_register(run, op->number, op->number2);
	case DW_OP_regx:
		return push_register(run, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(run, run->cfa);
	case DW_OP_plus_uconst:
		return push(run, op->number) && combine(run, DW_OP_plus);
	case DW_OP_deref:
		return top && unwinder_read(run->state, run->machine, *top, top);
	case DW_OP_stack_value:
		return true;
	default:
		return combine(run, op->atom);
	}
}

static bool evaluate(struct evaluation *run, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
	run->depth = 0;
	for (size_t i = 0; i < count; i++)
		if (!apply(run, &ops[i]))
			return false;
	if (run->depth)
		*result = run->stack[run->depth - 1] &
			  UINT64_MAX >> (64 - 8 * run->machine->word_size);
	return run->depth;
}

static void free_rules(void *data)
{
	free(((struct rules *)data)->frame);
	g_free(data);
}

static void *new_rules_cache(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_rules);
}

/* libdw runs the function's program of rules from its start each time that it is asked. */
static const struct rules *rules_at(struct binary *binary, uint64_t address)
{
	GHashTable *cache =
		binary_part(binary, new_rules_cache, (GDestroyNotify)g_hash_table_unref);
	struct rules *rules = g_hash_table_lookup(cache, &address);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (rules)
		return rules;
	rules = g_new(struct rules, 1);
	*rules = (struct rules){ address, .frame = unwind_frame_at(binary, address) };
	for (int number = 0; rules->frame && number < UNWINDER_REGISTERS; number++)
		if (dwarf_frame_register(rules->frame, number, room, &ops, &count) || count)
			rules->changed |= 1ULL << number;
	g_hash_table_insert(cache, &rules->address, rules);
	return rules;
}

/*
 * A register without a rule keeps its value. libdw's defaults say so only of those that it takes to
 * be callee-saved, but no rule builds on any other.
 */
static bool recover(struct evaluation *run, const struct rules *rules, int number, uint64_t *result)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!(rules->changed >> number & 1)) {
		*result = run->state->registers[number];
		return unwinder_knows(run->state, number);
	}
	return !dwarf_frame_register(rules->frame, number, room, &ops, &count) &&
	       evaluate(run, ops, count, result) &&
	       (ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx ||
		unwinder_read(run->state, run->machine, *result, result));
}

/*
 * aarch64 may sign a return address, in the bits that the kernel leaves unused. The processor knows
 * which those are, and where it signs nothing `xpaclri` does nothing.
 */
static uint64_t without_signature(uint64_t address)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = address;

	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return address;
#endif
}

/* Bit 55 says which half of the address space a pointer is in. */
uint64_t unwinder_address_mask(void)
{
	return without_signature(~(1ULL << 55)) | 1ULL << 55;
}

enum unwound unwinder_arrive(struct unwinder *state, struct unwinder *caller,
			     const struct machine *machine)
{
	caller->pc = without_signature(caller->pc);
	/* A copy has zeros for a page that could not be read. A signal may have come at address 0.
	 */
	if (!caller->pc &&
	    (caller->is_return_address || !caller->registers[machine->stack_pointer]))
		return UNWOUND_LOST;
	if (caller->pc == state->pc &&
	    caller->registers[machine->stack_pointer] == state->registers[machine->stack_pointer])
		return UNWOUND_LOST;
	*state = *caller;
	return UNWOUND_CALLER;
}

bool unwinder_is_signal_return(struct binary *binary, uint64_t address)
{
	struct bytes wanted = binary->machine->signal_frame.code;
	struct bytes code = binary_bytes_at(binary, address);

	return wanted.size && code.size >= wanted.size &&
	       memcmp(code.data, wanted.data, wanted.size) == 0;
}

enum unwound unwinder_leave_signal(struct unwinder *state, const struct machine *machine)
{
	struct unwinder caller = { .copies = state->copies };
	uint64_t at = state->registers[machine->stack_pointer] + machine->signal_frame.offset;

	if (!unwinder_knows(state, machine->stack_pointer))
		return UNWOUND_LOST;
	for (unsigned i = 0; i < machine->signal_frame.count; i++, at += machine->word_size) {
		unsigned number = machine->signal_frame.order ? machine->signal_frame.order[i] : i;

		if (!unwinder_read(state, machine, at, &caller.registers[number]))
			return UNWOUND_LOST;
		caller.known |= 1ULL << number;
		caller.pc = caller.registers[number];
	}
	return unwinder_arrive(state, &caller, machine);
}

/* Code that LLVM has outlined may be the second half of an epilogue. */
static bool is_callee(struct binary *binary, uint64_t target)
{
	const struct symbol *symbol = symtab_function_at(binary_symtab(binary), target);

	return linkage_is_stub(binary, target) ||
	       (symbol && symbol->address == target && demangle_role(symbol->name) != ROLE_COLD &&
		!g_str_has_prefix(symbol->name, "OUTLINED_FUNCTION"));
}

/*
 * For aarch64, clang 14 writes no rules for an epilogue, so those of the body still stand at the
 * `ret`. They would take the caller's saved return address for this function's, and skip a frame.
 */
static bool is_frame_gone(struct binary *binary, uint64_t address, int link_register)
{
	const struct machine *machine = binary->machine;
	uint32_t frame = 1U << machine->stack_pointer | 1U << machine->frame_pointer;
	struct insn insn;

	if (machine->has_cfi_in_epilogues || !machine->finds_all_returns)
		return false;
	for (int i = 0; i < MAX_INSNS_AHEAD && decode_one(binary, address, &insn); i++) {
		if (insn.flow == FLOW_JUMP)
			return insn.target && is_callee(binary, insn.target);
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_RETURN && !(insn.written & frame);
		if (insn.written & (frame | 1ULL << link_register))
			return false;
		address += insn.size;
	}
	return false;
}

/* gcc's rules still have a popped register in its slot, which a copy of the stack may start above.
 */
static void keep_restored(const struct unwinder *state, struct unwinder *caller,
			  struct binary *binary, uint64_t address, int column)
{
	uint64_t missing = state->known & ~caller->known & ~(1ULL << column);
	struct insn insn;

	if (!missing || state->is_return_address || !decode_one(binary, address, &insn) ||
	    insn.flow != FLOW_RETURN)
		return;
	for (int number = 0; number < UNWINDER_REGISTERS; number++)
		if (missing >> number & 1)
			caller->registers[number] = state->registers[number];
	caller->known |= missing;
}

enum unwound unwinder_step(struct unwinder *state, struct binary *binary, uint64_t address)
{
	const struct machine *machine = binary->machine;
	const struct rules *rules = rules_at(binary, address);
	Dwarf_Frame *frame = rules->frame;
	struct evaluation run = { .state = state, .machine = machine };
	struct unwinder caller = { .copies = state->copies };
	Dwarf_Op *ops;
	size_t count;
	bool is_signal_frame;

	if (!frame)
		return UNWOUND_NO_RULES;

	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);

	if (column < 0 || column >= UNWINDER_REGISTERS || dwarf_frame_cfa(frame, &ops, &count))
		return UNWOUND_LOST;
	if (!state->is_return_address && is_frame_gone(binary, address, column)) {
		caller = *state;
		caller.pc = state->registers[column];
		caller.is_return_address = true;
		return unwinder_arrive(state, &caller, machine);
	}
	if (!evaluate(&run, ops, count, &run.cfa))
		return unwinder_knows(state, machine->stack_pointer) ? UNWOUND_LOST
								     : UNWOUND_NO_RULES;
	/* Only a function that has yet to call another can have its return address in the link
	 * register. */
	if (!(rules->changed >> column & 1) &&
	    (machine->pushes_return_address || state->is_return_address))
		return UNWOUND_OUTERMOST;
	for (int number = 0; number < UNWINDER_REGISTERS; number++)
		caller.known |= (uint64_t)recover(&run, rules, number, &caller.registers[number])
				<< number;
	keep_restored(state, &caller, binary, address, column);
	if (!is_signal_frame) {
		caller.registers[machine->stack_pointer] = run.cfa;
		caller.known |= 1ULL << machine->stack_pointer;
	}
	caller.pc = caller.registers[column];
	caller.is_return_address = !is_signal_frame;
	return unwinder_knows(&caller, column) ? unwinder_arrive(state, &caller, machine)
					       : UNWOUND_LOST;
}

static bool find_slot(struct binary *binary, const struct rules *rules, unsigned reg,
		      uint64_t *distance)
{
	if (!(rules->changed >> reg & 1))
		return true;

	struct saved_register saved = unwind_saved_register(binary, rules->address, reg);

	*distance = -(uint64_t)saved.offset;
	return saved.place == SAVED_AT_CFA && saved.offset < 0;
}

bool unwinder_plain_rule(struct binary *binary, uint64_t address, bool is_return_address,
			 struct plain_rule *rule)
{
	const struct machine *machine = binary->machine;
	const struct rules *rules = rules_at(binary, address);
	bool is_signal_frame = true;
	int column =
		rules->frame ? dwarf_frame_info(rules->frame, NULL, NULL, &is_signal_frame) : -1;
	struct frame_rule cfa;

	if (is_signal_frame || column < 0 || column >= UNWINDER_REGISTERS ||
	    !unwind_frame_rule(binary, address, &cfa) || cfa.is_indirect ||
	    (cfa.reg != machine->stack_pointer && cfa.reg != machine->frame_pointer) ||
	    (!is_return_address && is_frame_gone(binary, address, column)))
		return false;
	*rule = (struct plain_rule){ false, cfa.reg != machine->stack_pointer,
				     .cfa_offset = cfa.offset };
	return find_slot(binary, rules, column, &rule->return_address) &&
	       find_slot(binary, rules, machine->frame_pointer, &rule->frame_pointer) &&
	       (rule->return_address || (!is_return_address && !machine->pushes_return_address &&
					 column == (int)machine->link_register));
}

enum unwound unwinder_follow_record(struct unwinder *state, const struct machine *machine,
				    uint64_t record)
{
	struct unwinder caller = { .is_return_address = true, .copies = state->copies };
	unsigned pointer = machine->frame_pointer;

	if (!pointer || record < state->registers[machine->stack_pointer] ||
	    !unwinder_read(state, machine, record, &caller.registers[pointer]) ||
	    !unwinder_read(state, machine, record + machine->word_size, &caller.pc))
		return UNWOUND_LOST;
	caller.registers[machine->stack_pointer] = record + 2ULL * machine->word_size;
	/* On aarch64 the pair may be anywhere in its frame, so that is only a lower bound. */
	caller.known = 1ULL << pointer | (uint64_t)machine->pushes_return_address
						 << machine->stack_pointer;
	return unwinder_arrive(state, &caller, machine);
}
