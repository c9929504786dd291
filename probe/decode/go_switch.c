#include "probe/decode/go_switch.h"

#include "dwarf/code/unwind.h"
#include "dwarf/vars/go_stacks.h"

/* What asmcgocall() takes of the system stack is less than any two frames of the runtime's. */
#define MAX_SWITCH_FRAME 80
/* These call the vdso on the system stack, and their tables do not say so. */
#define CLOCKS "time.now runtime.nanotime1 runtime.walltime runtime.walltime1"

struct go_switches go_switch_begin(const uint64_t *marks)
{
	if (!marks)
		return (struct go_switches){ 0 };
	return (struct go_switches){ marks[GO_MARK_USER_STACK], marks[GO_MARK_USER_PC],
				     marks[GO_MARK_SYSTEM_STACK], marks[GO_MARK_VDSO_STACK],
				     marks[GO_MARK_VDSO_PC] };
}

bool go_switch_is_in(const char *function)
{
	return function &&
	       insn_is_listed(function,
			      "runtime.systemstack runtime.asmcgocall runtime.cgocallback "
			      "runtime.mcall runtime.morestack crosscall2 " CLOCKS);
}

static struct unwinder on_stack(const struct unwinder *state, const struct machine *machine,
				uint64_t stack)
{
	struct unwinder moved = *state;

	moved.registers[machine->stack_pointer] = stack;
	moved.known = 1ULL << machine->stack_pointer;
	return moved;
}

/* The goroutine is made to look as if it were in systemstack_switch(), which is never called. */
static enum unwound to_goroutine(struct go_switches *switches, struct unwinder *state,
				 struct code_place place)
{
	const struct machine *machine = place.binary->machine;
	uint64_t bias = state->pc - state->is_return_address - place.address;
	uint64_t address = switches->user_pc - bias;
	const struct symbol *symbol = symtab_function_at(binary_symtab(place.binary), address);

	if (!symbol || !g_str_has_prefix(symbol->name, "runtime.systemstack_switch") ||
	    switches->system_stack - state->registers[machine->stack_pointer] > MAX_SWITCH_FRAME)
		return UNWOUND_LOST;
	*state = on_stack(state, machine, switches->user_stack);
	state->is_return_address = false;
	switches->user_pc = 0;
	return unwinder_step(state, place.binary, address);
}

/*
 * cgocallback() has a frame on each stack. That of the goroutine returns to where it called C, and
 * the other has the place of the one before it, where runtime.unwindm() finds it too.
 */
static enum unwound to_system_stack(struct go_switches *switches, struct unwinder *state,
				    struct code_place place)
{
	const struct machine *machine = place.binary->machine;
	struct unwinder goroutine = *state;
	uint64_t frame = switches->system_stack;

	if (!state->is_return_address || frame == state->registers[machine->stack_pointer] ||
	    unwinder_step(&goroutine, place.binary, place.address) != UNWOUND_CALLER ||
	    !unwinder_read(state, machine, frame + 2ULL * machine->go.arguments_offset,
			   &switches->system_stack))
		return UNWOUND_LOST;
	switches->user_stack = goroutine.registers[machine->stack_pointer];
	switches->user_pc = goroutine.pc;
	*state = on_stack(state, machine, frame);
	return unwinder_step(state, place.binary, place.address);
}

/* Go's tables say nothing of C's registers. crosscall2() has a frame record at its top. */
static enum unwound to_c(struct unwinder *state, struct code_place place)
{
	const struct machine *machine = place.binary->machine;
	struct frame_rule rule;

	if (!state->is_return_address || !unwind_frame_rule(place.binary, place.address, &rule))
		return UNWOUND_LOST;

	enum unwound result = unwinder_follow_record(
		state, machine,
		state->registers[machine->stack_pointer] + rule.offset - 2ULL * machine->word_size);

	state->known |= 1ULL << machine->stack_pointer;
	return result;
}

/* The runtime notes its caller for its own profiler. Without that it has not switched. */
static enum unwound from_clock(struct go_switches *switches, struct unwinder *state,
			       struct code_place place)
{
	struct unwinder caller = on_stack(state, place.binary->machine, switches->vdso_stack);

	if (!switches->vdso_stack)
		return unwinder_step(state, place.binary, place.address);
	caller.pc = switches->vdso_pc;
	caller.is_return_address = true;
	switches->vdso_stack = 0;
	return unwinder_arrive(state, &caller, place.binary->machine);
}

enum unwound go_switch_step(struct go_switches *switches, const char *function,
			    struct unwinder *state, struct code_place place)
{
	if (insn_is_listed(function, CLOCKS))
		return from_clock(switches, state, place);
	if (g_str_equal(function, "crosscall2"))
		return to_c(state, place);
	if (g_str_equal(function, "runtime.cgocallback"))
		return to_system_stack(switches, state, place);
	/* After the others the scheduler may have gone on to another goroutine. */
	return insn_is_listed(function, "runtime.systemstack runtime.asmcgocall")
		       ? to_goroutine(switches, state, place)
		       : UNWOUND_LOST;
}
