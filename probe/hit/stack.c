#include "probe/hit/stack.h"

#include "dwarf/code/unwinder.h"
#include "dwarf/names/demangle.h"
#include "probe/plan/regs.h"
#include "tracefs/kallsyms.h"

#define MAX_USER_FRAMES 256

struct walk {
	struct codemap *map;
	int pid;
	/* The probed file, which is known even where the process's mappings are not. */
	struct code_place probed;
	uint64_t bias;
};

static void clear_frame(void *data)
{
	struct frame *frame = data;

	g_free(frame->function);
	g_free(frame->binary);
}

void stack_clear(struct stack *stack)
{
	g_clear_pointer(&stack->frames, g_array_unref);
}

/* A return address may be just past the end of the function that made the call. */
static void add_kernel(struct stack *stack, const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct kallsym *symbol = kallsyms_at(addresses[i] - (i > 0));
		struct frame frame = {
			.address = addresses[i],
			.function = symbol ? g_strdup(symbol->name) : NULL,
			.offset = symbol ? addresses[i] - symbol->address : 0,
			.binary = g_strdup_printf("[%s]", symbol && symbol->module ? symbol->module
										   : "kernel"),
		};

		g_array_append_val(stack->frames, frame);
	}
}

static bool is_outermost(const char *function)
{
	static const char *const names[] = { "main",	       "start_thread",	      "_start",
					     "runtime.goexit", "runtime.goexit.abi0", NULL };

	return function && g_strv_contains(names, function);
}

/* `place` is that of `address` less `back`. True if the frames beyond it are of no interest. */
static bool add_user_frame(struct stack *stack, uint64_t address, const struct code_place *place,
			   unsigned back)
{
	const struct symbol *symbol =
		place->binary ? symtab_function_at(binary_symtab(place->binary), place->address)
			      : NULL;
	struct frame frame = {
		.address = address,
		.function = symbol ? demangle_name(symbol->name, false) : NULL,
		.offset = (symbol ? place->address - symbol->address : place->offset) +
			  (place->path ? back : 0),
		.binary = g_strdup(place->path),
	};

	g_array_append_val(stack->frames, frame);
	return is_outermost(frame.function);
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

/* A 32-bit program's registers have the same names as the kernel's, and other numbers. */
static void load_registers(struct unwinder *state, const struct machine *machine,
			   const struct stack_sample *sample)
{
	for (unsigned number = 0; number < UNWINDER_REGISTERS; number++) {
		g_autofree char *name = regs_name(machine, number);
		int position = name ? regs_position(sample->register_order, name + 1) : -1;

		state->registers[number] = position < 0 ? 0 : sample->registers[position];
		state->known |= (uint64_t)(position >= 0) << number;
	}
	state->start = sample->start ?: state->registers[machine->stack_pointer];
	state->memory = (struct bytes){ sample->memory, sample->size };
}

/* Without rules the frame pointer is a guess, which holds only if it leads to code. */
static enum unwound step(const struct walk *walk, struct unwinder *state,
			 const struct machine *machine, struct code_place place)
{
	enum unwound result =
		place.binary ? unwinder_step(state, place.binary, place.address) : UNWOUND_NO_RULES;

	if (result != UNWOUND_NO_RULES)
		return result;
	result = unwinder_follow_chain(state, machine);
	return result == UNWOUND_CALLER && find_place(walk, state->pc - 1).path ? result
										: UNWOUND_LOST;
}

static void add_user(struct stack *stack, const struct walk *walk,
		     const struct stack_sample *sample, uint64_t pc)
{
	struct unwinder state = { .pc = pc };
	struct code_place place = find_place(walk, pc);
	const struct machine *machine =
		place.binary ? place.binary->machine : regs_kernel_machine();
	enum unwound result = UNWOUND_CALLER;

	load_registers(&state, machine, sample);
	for (unsigned count = 0; result == UNWOUND_CALLER && count < MAX_USER_FRAMES; count++) {
		place = find_place(walk, state.pc - state.is_return_address);
		result = add_user_frame(stack, state.pc, &place, state.is_return_address)
				 ? UNWOUND_OUTERMOST
				 : step(walk, &state, machine, place);
	}
	stack->is_cut = result != UNWOUND_OUTERMOST;
}

struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct resolved_site *site, const struct plan_binary *binary)
{
	const struct stack_sample *sample = &record->stack;
	struct stack stack = { .frames = g_array_new(FALSE, FALSE, sizeof(struct frame)) };
	struct walk walk = { .map = map, .pid = record->tgid };
	bool is_user = site && binary->kind == TARGET_USER;

	g_array_set_clear_func(stack.frames, clear_frame);
	if (!is_user)
		add_kernel(&stack, sample->kernel, sample->kernel_count);
	stack.is_cut = is_user || (!sample->registers && sample->may_have_user);
	if (!sample->registers)
		return stack;

	uint64_t pc = sample->registers[regs_position(
		sample->register_order, regs_kernel_machine()->kernel_registers.program_counter)];

	/* A return probe fires in the caller. */
	if (is_user && !site->where.is_return) {
		walk.probed = (struct code_place){ .path = binary->path,
						   .binary = codemap_add_binary(map, binary) };
		walk.bias = pc - site->where.address;
	}
	add_user(&stack, &walk, sample, pc);
	return stack;
}
