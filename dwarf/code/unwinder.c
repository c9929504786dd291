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

static bool read_word(const struct unwinder *state, const struct machine *machine, uint64_t address,
		      uint64_t *word)
{
	uint64_t offset = address - state->start;

	if (offset > state->memory.size || state->memory.size - offset < machine->word_size)
		return false;
	*word = machine_read(machine, state->memory.data + offset, machine->word_size);
	return true;
}

static bool is_known(const struct unwinder *state, uint64_t number)
{
	return number < UNWINDER_REGISTERS && state->known >> number & 1;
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
	return is_known(run->state, number) && push(run, run->state->registers[number] + offset);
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
		return top && read_word(run->state, run->machine, *top, top);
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
		return is_known(run->state, number);
	}
	return !dwarf_frame_register(rules->frame, number, room, &ops, &count) &&
	       evaluate(run, ops, count, result) &&
	       (ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx ||
		read_word(run->state, run->machine, *result, result));
}

static enum unwound arrive(struct unwinder *state, struct unwinder *caller,
			   const struct machine *machine)
{
	/* aarch64 may sign a return address, in the bits above it. */
	if (!machine->pushes_return_address && machine->word_size == sizeof(uint64_t))
		caller->pc &= (1ULL << 48) - 1;
	/* That is also what the copy holds for a page that could not be read. */
	if (!caller->pc)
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
	struct unwinder caller = { .start = state->start, .memory = state->memory };
	uint64_t at = state->registers[machine->stack_pointer] + machine->signal_frame.offset;

	if (!is_known(state, machine->stack_pointer))
		return UNWOUND_LOST;
	for (unsigned i = 0; i < machine->signal_frame.count; i++, at += machine->word_size) {
		unsigned number = machine->signal_frame.order ? machine->signal_frame.order[i] : i;

		if (!read_word(state, machine, at, &caller.registers[number]))
			return UNWOUND_LOST;
		caller.known |= 1ULL << number;
		caller.pc = caller.registers[number];
	}
	return arrive(state, &caller, machine);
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

enum unwound unwinder_step(struct unwinder *state, struct binary *binary, uint64_t address)
{
	const struct machine *machine = binary->machine;
	const struct rules *rules = rules_at(binary, address);
	Dwarf_Frame *frame = rules->frame;
	struct evaluation run = { .state = state, .machine = machine };
	struct unwinder caller = { .start = state->start, .memory = state->memory };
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
		return arrive(state, &caller, machine);
	}
	if (!evaluate(&run, ops, count, &run.cfa))
		return is_known(state, machine->stack_pointer) ? UNWOUND_LOST : UNWOUND_NO_RULES;
	/* Only a function that has yet to call another can have its return address in the link
	 * register. */
	if (!(rules->changed >> column & 1) &&
	    (machine->pushes_return_address || state->is_return_address))
		return UNWOUND_OUTERMOST;
	for (int number = 0; number < UNWINDER_REGISTERS; number++)
		caller.known |= (uint64_t)recover(&run, rules, number, &caller.registers[number])
				<< number;
	if (!is_signal_frame) {
		caller.registers[machine->stack_pointer] = run.cfa;
		caller.known |= 1ULL << machine->stack_pointer;
	}
	caller.pc = caller.registers[column];
	caller.is_return_address = !is_signal_frame;
	return is_known(&caller, column) ? arrive(state, &caller, machine) : UNWOUND_LOST;
}

/* The frame pointer points at the caller's, which a return address follows. */
static enum unwound follow_chain(struct unwinder *state, const struct machine *machine)
{
	struct unwinder caller = { .is_return_address = true,
				   .start = state->start,
				   .memory = state->memory };
	unsigned pointer = machine->frame_pointer;
	uint64_t record = state->registers[pointer];

	if (!pointer || !is_known(state, pointer) ||
	    record < state->registers[machine->stack_pointer] ||
	    !read_word(state, machine, record, &caller.registers[pointer]) ||
	    !read_word(state, machine, record + machine->word_size, &caller.pc) || !caller.pc)
		return UNWOUND_LOST;
	caller.registers[machine->stack_pointer] = record + 2ULL * machine->word_size;
	/* On aarch64 the pair may be anywhere in its frame, so that is only a lower bound. */
	caller.known = 1ULL << pointer | (uint64_t)machine->pushes_return_address
						 << machine->stack_pointer;
	return arrive(state, &caller, machine);
}

/* Whether the function has yet to make its frame, or is at a return. */
static bool is_frameless(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symtab_function_at(binary_symtab(binary), address);
	uint32_t stack = 1U << binary->machine->stack_pointer;
	struct insn insn;

	if (decode_one(binary, address, &insn) && insn.flow == FLOW_RETURN)
		return true;
	if (!symbol || demangle_role(symbol->name) == ROLE_COLD)
		return false;

	uint64_t at = symbol->address;

	for (int i = 0; at < address && i < MAX_INSNS_AHEAD; i++, at += insn.size)
		if (!decode_one(binary, at, &insn) || (insn.written & stack) ||
		    (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH))
			return false;
	return at == address;
}

/* Without a frame, the frame pointer is still the caller's, and would lead past that. */
enum unwound unwinder_guess(struct unwinder *state, const struct machine *machine,
			    struct binary *binary, uint64_t address)
{
	if (!binary || state->is_return_address || !is_frameless(binary, address))
		return follow_chain(state, machine);

	struct unwinder caller = *state;
	uint64_t *top = &caller.registers[machine->stack_pointer];

	caller.is_return_address = true;
	if (machine->link_register)
		caller.pc = state->registers[machine->link_register];
	else if (!machine->pushes_return_address || !read_word(state, machine, *top, &caller.pc))
		return UNWOUND_LOST;
	*top += machine->entry_cfa_offset;
	return arrive(state, &caller, machine);
}
