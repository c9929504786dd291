#include "probe/decode/stack.h"

#include "dwarf/code/decode.h"
#include "dwarf/code/epilogue.h"
#include "dwarf/lookup/frames.h"
#include "dwarf/vars/shortcuts.h"
#include "probe/decode/go_switch.h"
#include "probe/plan/regs.h"

#define MAX_USER_FRAMES 256
/* The kernel's PERF_MAX_STACK_DEPTH. It does not say whether there were more. */
#define MAX_KERNEL_FRAMES 127
#define USUAL_FRAMES 32

struct walk {
	struct stack *stack;
	struct codemap *map;
	int pid;
	const struct machine *kernel;
	const struct site *site; /* of the next frame, if the hit was there */
	/* The probed file, which is known even where the process's mappings are not. */
	struct code_place probed;
	uint64_t bias;
	uint64_t site_address;
	const struct shortcut
		*shortcut; /* where the probe is instead, until the first frame is added */
	bool is_after_write; /* until the first frame is added */
	struct go_switches go;
	GArray *lessons; /* NULL once a frame has come that the kernel could not pass */
};

/* A hit's own frame is of the function and line that were probed, whatever shares their address. */
static const struct frames *next_frames(struct walk *walk, struct binary *binary, uint64_t address)
{
	const struct site *site = g_steal_pointer(&walk->site);

	if (!site || !site->scope ||
	    (site->role != SITE_ENTRY && site->role != SITE_INLINED && site->role != SITE_LINE))
		return binary ? frames_at(binary, address) : NULL;

	struct site_description where;

	site_describe(site, &where);
	g_free(where.function);
	return frames_of_statement(site->function, site->address, site->scope, where.file,
				   where.line);
}

/* `frames` may be NULL. */
static void add_frames(struct stack *stack, struct frame frame, const struct frames *frames)
{
	if (!frames)
		g_array_append_val(stack->frames, frame);
	for (guint i = 0; frames && i < frames->count; i++) {
		struct frame call = frame;

		call.is_inlined = i + 1 < frames->count;
		call.function = call.is_inlined ? frames->items[i].function
						: frame.function ?: frames->items[i].function;
		call.file = frames->items[i].file;
		call.line = frames->items[i].line;
		g_array_append_val(stack->frames, call);
	}
}

/* The frame after one of these was stopped at an instruction, and has made no call. */
static bool is_interrupt_entry(const char *function)
{
	return function &&
	       insn_is_listed(function, "asm_exc_* asm_sysvec_* asm_common_interrupt "
					"asm_spurious_interrupt el1h_64_sync el1h_64_irq");
}

/* A return address belongs to the next line, or even to the next function: the call is before it.
 */
static void add_kernel(struct walk *walk, const struct stack_sample *sample, unsigned back)
{
	for (size_t i = 0; i < sample->kernel_count; i++) {
		uint64_t address = sample->kernel[i];
		const struct kernel_place *place =
			kernelmap_find(codemap_kernel(walk->map), address - back);
		struct frame frame = { .address = address,
				       .linked_address = place->address,
				       .function = place->function,
				       .binary = place->label };

		if (place->symbol) {
			frame.symbol = place->symbol->name;
			frame.offset = address - place->symbol->address;
		}
		add_frames(walk->stack, frame, next_frames(walk, place->binary, place->address));
		back = !is_interrupt_entry(place->function);
	}
	walk->site = NULL;
}

static struct code_place find_place(const struct walk *walk, uint64_t address)
{
	struct code_place place = codemap_find(walk->map, walk->pid, address),
			  probed = walk->probed;

	probed.address = address - walk->bias;
	return !place.binary && probed.binary &&
			       elffile_is_code(probed.binary->file, probed.address) &&
			       elffile_offset_of(probed.binary->file, probed.address,
						 &probed.offset)
		       ? probed
		       : place;
}

/* `place` is that of the step's address less `back`. */
static void add_frame_at(struct walk *walk, struct stack_step step, struct code_place place,
			 unsigned back)
{
	uint64_t address = step.address;
	const struct frames *frames = next_frames(walk, place.binary, place.address);
	struct frame frame = { .address = address,
			       .linked_address = place.binary ? place.address : 0,
			       .stack_pointer = step.stack_pointer,
			       .offset = place.path ? place.offset + back : 0,
			       .binary = g_intern_string(place.path) };

	if (!place.binary && place.path)
		frame.function = frame.symbol =
			codemap_generated(walk->map, walk->pid, address - back, &frame.offset);
	if (frame.symbol)
		frame.offset += back;
	if (frames && frames->symbol) {
		frame.symbol = frames->symbol;
		frame.offset = place.address + back - frames->start;
	}
	add_frames(walk->stack, frame, frames);
}

/* The stack is shown as it is at the site, wherever the probe was. */
static void add_user_frame(struct walk *walk, struct stack_step step, struct code_place place,
			   unsigned back)
{
	const struct shortcut *shortcut = g_steal_pointer(&walk->shortcut);

	if (walk->is_after_write) {
		walk->is_after_write = false;
		place = find_place(walk, step.address - 1);
		back = 1;
	}
	if (!shortcut) {
		add_frame_at(walk, step, place, back);
		return;
	}
	step.address = walk->bias + walk->site_address;
	add_frame_at(walk, step, find_place(walk, step.address), 0);
	step.address = walk->bias + shortcut->return_address;
	if (shortcut->return_address)
		add_frame_at(walk, step, find_place(walk, step.address - 1), 1);
}

static const char *function_from_end(const struct stack *stack, guint distance)
{
	guint count = stack->frames->len;

	return distance < count
		       ? g_array_index(stack->frames, struct frame, count - 1 - distance).function
		       : NULL;
}

/* Where the walk ends, whatever the call-frame information says. */
static bool is_outermost(const char *function)
{
	return function &&
	       insn_is_listed(function, "main _start runtime.goexit runtime.mstart runtime.rt0_go");
}

/*
 * Where in the sample each of DWARF's registers is, or -1. A 32-bit program's have the same names
 * as the kernel's, and other numbers. Going by names is slow, and the last answer nearly always
 * holds.
 */
static const int *register_positions(const struct machine *machine, const char *order)
{
	static const struct machine *last_machine;
	static const char *last_order;
	static int positions[UNWINDER_REGISTERS];

	if (machine == last_machine && order == last_order)
		return positions;
	last_machine = machine;
	last_order = order;
	for (unsigned number = 0; number < UNWINDER_REGISTERS; number++) {
		g_autofree char *name = regs_name(machine, number);

		positions[number] = name ? regs_position(order, name + 1) : -1;
	}
	return positions;
}

static void load_registers(struct unwinder *state, const struct machine *machine,
			   const struct stack_sample *sample)
{
	const int *positions = register_positions(machine, sample->register_order);

	for (unsigned number = 0; number < UNWINDER_REGISTERS; number++) {
		int position = positions[number];

		state->registers[number] = position < 0 ? 0 : sample->registers[position];
		state->known |= (uint64_t)(position >= 0) << number;
	}
}

/* `copies` has room for one more than there are windows. */
static void load_windows(struct stack_copy *copies, const struct stack_sample *sample,
			 uint64_t stack_pointer)
{
	for (unsigned i = 0; i < STACK_WINDOWS; i++) {
		const struct stack_window *window = &sample->windows[i];

		if (window->size)
			*copies++ = (struct stack_copy){ window->start ?: stack_pointer,
							 { window->memory, window->size } };
	}
}

/*
 * A caller that no rules gave holds only if a call has led from it. Code that cannot be read was
 * called through a pointer, so after a direct call the frame pointer was some other function's.
 */
static bool is_borne_out(const struct walk *walk, uint64_t return_address, bool is_callee_known)
{
	struct code_place place = find_place(walk, return_address - 1);
	struct insn call;

	if (!place.binary)
		return place.path;
	return unwinder_is_signal_return(place.binary, place.address + 1) ||
	       (decode_call_before(place.binary, place.address + 1, &call) &&
		(is_callee_known || !call.target));
}

static enum unwound step(const struct walk *walk, struct unwinder *state,
			 const struct machine *machine, struct code_place place)
{
	enum unwound result =
		place.binary ? unwinder_step(state, place.binary, place.address) : UNWOUND_NO_RULES;

	if (result != UNWOUND_NO_RULES)
		return result;
	if (place.binary)
		result = epilogue_unwind(state, place.binary,
					 place.address + state->is_return_address);
	else if (!place.path && !state->is_return_address)
		/* A call has gone to where there is no code. */
		result = epilogue_unwind_frameless(state, machine);
	else if (unwinder_knows(state, machine->frame_pointer))
		result = unwinder_follow_record(state, machine,
						state->registers[machine->frame_pointer]);
	return result == UNWOUND_CALLER &&
			       is_borne_out(walk, state->pc, place.binary || !place.path)
		       ? result
		       : UNWOUND_LOST;
}

static void add_lesson(struct walk *walk, const struct unwinder *frame, struct code_place place,
		       enum unwound result)
{
	if (!walk->lessons)
		return;

	struct stack_lesson lesson = { frame->pc, !walk->lessons->len,
				       .rule.is_outermost = result == UNWOUND_OUTERMOST };

	if (place.binary && place.binary->machine == walk->kernel &&
	    (lesson.is_first || frame->is_return_address) &&
	    (lesson.rule.is_outermost ||
	     unwinder_plain_rule(place.binary, place.address, frame->is_return_address,
				 &lesson.rule)) &&
	    codemap_note_rule(walk->map, walk->pid, frame->pc - frame->is_return_address))
		g_array_append_val(walk->lessons, lesson);
	else
		walk->lessons = NULL;
}

/* Adds the frame of `state`, and moves that on to its caller. */
static enum unwound add_and_step(struct walk *walk, struct unwinder *state,
				 const struct machine *machine)
{
	uint64_t pc = state->pc;
	struct stack_step here = { pc, state->registers[machine->stack_pointer] };
	struct code_place place = find_place(walk, pc);

	/* A return probe has put its trampoline here, and the kernel alone has the true address. */
	if (g_strcmp0(place.path, "[uprobes]") == 0)
		return UNWOUND_LOST;
	/* A signal handler returns to the first instruction of a function that never called it. */
	if (place.binary && unwinder_is_signal_return(place.binary, place.address)) {
		add_user_frame(walk, here, place, 0);
		walk->lessons = NULL;
		return unwinder_leave_signal(state, place.binary->machine);
	}

	unsigned back = state->is_return_address;

	place = find_place(walk, pc - back);
	add_user_frame(walk, here, place, back);

	const char *function = function_from_end(walk->stack, 0);

	if (place.binary && go_switch_is_in(function)) {
		walk->lessons = NULL;
		return go_switch_step(&walk->go, function, state, place);
	}

	struct unwinder frame = { pc, .is_return_address = state->is_return_address };
	enum unwound result =
		is_outermost(function) ? UNWOUND_OUTERMOST : step(walk, state, machine, place);

	add_lesson(walk, &frame, place, result);
	return result;
}

/* Returns whether it has come to the outermost frame. */
static bool unwind_copy(struct walk *walk, const struct stack_sample *sample, struct unwinder state)
{
	struct code_place place = find_place(walk, state.pc);
	const struct machine *machine = place.binary ? place.binary->machine : walk->kernel;
	enum unwound result = UNWOUND_CALLER;
	struct stack_copy copies[STACK_WINDOWS + 1] = { 0 };

	load_registers(&state, machine, sample);
	load_windows(copies, sample, state.registers[machine->stack_pointer]);
	state.copies = copies;
	walk->go = go_switch_begin(sample->go_marks);
	/* A probe on a call has the callee's frame too. */
	for (unsigned count = walk->shortcut && walk->shortcut->return_address;
	     result == UNWOUND_CALLER && count < MAX_USER_FRAMES; count++)
		result = add_and_step(walk, &state, machine);
	return result == UNWOUND_OUTERMOST;
}

/* Likewise. Where code has been replaced, the kernel may have gone by the old code's rules. */
static bool name_steps(struct walk *walk, const struct stack_sample *sample, bool is_return_address)
{
	bool is_sure = !codemap_has_replaced_code(walk->map, walk->pid);

	for (size_t i = 0; i < sample->step_count && (is_sure || !i); i++) {
		unsigned back = i || is_return_address;

		add_user_frame(walk, sample->steps[i],
			       find_place(walk, sample->steps[i].address - back), back);
	}
	return is_sure;
}

static void add_user(struct walk *walk, const struct stack_sample *sample, struct unwinder state)
{
	struct stack *stack = walk->stack;

	stack->is_cut = !(sample->steps ? name_steps(walk, sample, state.is_return_address)
					: unwind_copy(walk, sample, state));
	/* glibc's has only clone() beyond it. A program may have a function of that name, too. */
	if (!stack->is_cut && g_strcmp0(function_from_end(stack, 1), "start_thread") == 0 &&
	    g_strcmp0(function_from_end(stack, 0), "main") != 0)
		g_array_set_size(stack->frames, stack->frames->len - 1);
}

static bool is_landing(const struct resolved_site *site)
{
	return site->site &&
	       (site->site->is_unplaced || site->site->landing == site->site->address);
}

static const struct shortcut *shortcut_at(const GArray *shortcuts, uint64_t address)
{
	for (guint i = 0; shortcuts && i < shortcuts->len; i++)
		if (g_array_index(shortcuts, struct shortcut, i).address == address)
			return &g_array_index(shortcuts, struct shortcut, i);
	return NULL;
}

struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct stack_request *request)
{
	const struct resolved_site *site = request->site;
	const struct target *target = request->target;
	const struct stack_sample *sample = &record->stack;
	struct stack stack = { .frames = g_array_sized_new(FALSE, FALSE, sizeof(struct frame),
							   USUAL_FRAMES) };
	/* The kernel's return probe fires in the caller. */
	bool is_return = site && site->where.is_return;
	bool is_user = site && target->record.kind == TARGET_USER;
	struct walk walk = { &stack,
			     map,
			     record->process,
			     regs_kernel_machine(),
			     .site = site && !is_return ? site->site : NULL,
			     .is_after_write = request->is_after_write && !sample->kernel_count,
			     .lessons = sample->space ? request->lessons : NULL };

	if (!is_user && request->skips_kernel) {
		walk.site = NULL;
	} else if (!is_user) {
		unsigned back = is_return || !walk.kernel ? 1 : walk.kernel->kprobe_pc_excess;

		add_kernel(&walk, sample, request->is_interrupted ? request->is_after_write : back);
		/* The program's frames must not follow a gap. */
		stack.is_cut = (site && !sample->kernel_count) ||
			       sample->kernel_count >= MAX_KERNEL_FRAMES;
	}
	stack.is_cut |= !sample->registers && (is_user || sample->may_have_user);
	if (stack.is_cut || !sample->registers)
		return stack;

	struct unwinder state = {
		.pc = sample->registers[regs_position(
			sample->register_order, walk.kernel->kernel_registers.program_counter)],
		.is_return_address = is_user && (is_return || is_landing(site)),
	};

	if (is_user && !is_return && !(site->site && site->site->is_unplaced)) {
		walk.probed = (struct code_place){ .path = target->record.path,
						   .binary = target->binary };
		walk.site_address = site->where.address;
		walk.shortcut = shortcut_at(request->shortcuts, sample->probed);
		walk.bias = state.pc - (walk.shortcut ? sample->probed : walk.site_address);
	}
	/* A thread of the kernel's own has zeros for registers. */
	if (state.pc)
		add_user(&walk, sample, state);
	return stack;
}

GArray *stack_of_writer(struct codemap *map, const struct record *record, uint64_t pc)
{
	struct stack stack = { .frames = g_array_new(false, false, sizeof(struct frame)) };
	struct walk walk = { &stack, map, record->process, .kernel = regs_kernel_machine() };
	unsigned back = !walk.kernel->watches_before_write;

	if ((int64_t)pc < 0)
		add_kernel(&walk, &(struct stack_sample){ &pc, .kernel_count = 1 }, back);
	else
		add_frame_at(&walk, (struct stack_step){ .address = pc },
			     find_place(&walk, pc - back), back);
	return stack.frames;
}
