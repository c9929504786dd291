#include "dwarf/code/epilogue.h"

#include "dwarf/code/decode.h"
#include "dwarf/code/replay.h"
#include "dwarf/values/evaluate.h"

#define MAX_INSNS 4096
#define MAX_PROLOGUE_INSNS 16
#define STACK_ALIGNMENT 16

/* The caller's registers, in terms of this frame's. */
struct epilogue {
	uint64_t key;
	struct value *return_address; /* NULL if no way out was found */
	struct value *registers[UNWINDER_REGISTERS];
	bool has_frame_record; /* the frame pointer is known to point at its own */
};

struct path {
	struct replay *replay;
	uint64_t address;
	struct value *stack_at_call; /* the stack pointer at the last one, or NULL */
};

static void free_path(void *data)
{
	struct path *path = data;

	replay_free(path->replay);
	g_clear_pointer(&path->stack_at_call, value_unref);
	g_free(path);
}

static struct value *register_now(const struct replay *replay, unsigned number)
{
	g_autoptr(value) reg = value_register(number);

	return replay_evaluate(replay, reg);
}

/*
 * After a call that never returns comes some other function, whose `ret` would take the wrong word.
 * The stack is aligned at every call, the caller's too, which that one cannot bear out. A link
 * register is simply gone.
 */
static bool is_aligned(const struct path *path, const struct value *callers_stack)
{
	const struct value *own = path->stack_at_call;

	return !own || !value_equal(value_base(own), value_base(callers_stack)) ||
	       (value_offset(callers_stack) - value_offset(own)) % STACK_ALIGNMENT == 0;
}

static void take_return(struct epilogue *epilogue, const struct machine *machine,
			const struct path *path)
{
	g_autoptr(value) source =
		machine->pushes_return_address
			? value_load(value_register(machine->stack_pointer), machine->word_size)
			: value_register(machine->link_register);
	g_autoptr(value) address = replay_evaluate(path->replay, source);
	g_autoptr(value) stack = value_add(register_now(path->replay, machine->stack_pointer),
					   machine->entry_cfa_offset);

	if ((address->kind != VALUE_LOAD && address->kind != VALUE_REGISTER) ||
	    value_has_kind(address, VALUE_INPUT) || value_has_kind(stack, VALUE_INPUT) ||
	    !is_aligned(path, stack))
		return;
	for (unsigned number = 0; number < 32; number++)
		if (machine->preserved_registers & 1U << number)
			epilogue->registers[number] = register_now(path->replay, number);
	epilogue->registers[machine->stack_pointer] = g_steal_pointer(&stack);
	epilogue->return_address = g_steal_pointer(&address);
}

/* Up to its end, or to code that another path has been through. Branches are left in `others`. */
static void follow(struct epilogue *epilogue, struct binary *binary, struct path *path,
		   GQueue *others, GHashTable *seen)
{
	struct insn insn;

	while (g_hash_table_size(seen) < MAX_INSNS &&
	       g_hash_table_add(seen, GSIZE_TO_POINTER(path->address)) &&
	       replay_step(path->replay, path->address, &insn)) {
		if (insn.flow == FLOW_RETURN)
			take_return(epilogue, binary->machine, path);
		if (insn.flow > FLOW_JUMP || (insn.flow == FLOW_JUMP && !insn.target))
			return;
		if (insn.flow == FLOW_CALL) {
			g_clear_pointer(&path->stack_at_call, value_unref);
			path->stack_at_call =
				register_now(path->replay, binary->machine->stack_pointer);
		}
		if (insn.flow == FLOW_BRANCH) {
			struct path other = { replay_copy(path->replay), insn.target,
					      path->stack_at_call ? value_ref(path->stack_at_call)
								  : NULL };

			g_queue_push_tail(others, g_memdup2(&other, sizeof(other)));
		}
		path->address = insn.flow == FLOW_JUMP ? insn.target : path->address + insn.size;
	}
}

/* Whether the function that has a call before `address` opens by making a frame record. */
static bool has_frame_record(struct binary *binary, uint64_t address)
{
	const struct machine *machine = binary->machine;
	const struct symbol *symbol = symtab_function_at(binary_symtab(binary), address - 1);
	g_autoptr(replay) replay = replay_new(binary);
	g_autoptr(value) callers = value_register(machine->frame_pointer);
	g_autoptr(value) record = value_load(value_ref(callers), machine->word_size);
	uint64_t at = symbol && symbol->size ? symbol->address : address;
	struct insn insn;

	for (int i = 0; i < MAX_PROLOGUE_INSNS && at < address && replay_step(replay, at, &insn) &&
			insn.flow == FLOW_NEXT;
	     i++, at += insn.size) {
		g_autoptr(value) saved = replay_evaluate(replay, record);

		if (value_equal(saved, callers))
			return true;
	}
	return false;
}

static struct epilogue *find(struct binary *binary, uint64_t address, bool is_return_address)
{
	struct epilogue *epilogue = g_new0(struct epilogue, 1);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct path first = { replay_new(binary), address,
			      is_return_address ? value_register(binary->machine->stack_pointer)
						: NULL };
	GQueue paths = G_QUEUE_INIT;

	g_queue_push_tail(&paths, g_memdup2(&first, sizeof(first)));
	for (struct path *path; (path = g_queue_pop_head(&paths)); free_path(path))
		if (!epilogue->return_address)
			follow(epilogue, binary, path, &paths, seen);
	epilogue->has_frame_record = is_return_address && has_frame_record(binary, address);
	return epilogue;
}

static void free_epilogue(void *data)
{
	struct epilogue *epilogue = data;

	g_clear_pointer(&epilogue->return_address, value_unref);
	for (unsigned number = 0; number < UNWINDER_REGISTERS; number++)
		g_clear_pointer(&epilogue->registers[number], value_unref);
	g_free(epilogue);
}

static void *new_cache(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_epilogue);
}

static const struct epilogue *epilogue_at(struct binary *binary, uint64_t address,
					  bool is_return_address)
{
	GHashTable *cache = binary_part(binary, new_cache, (GDestroyNotify)g_hash_table_unref);
	uint64_t key = 2 * address + is_return_address;
	struct epilogue *epilogue = g_hash_table_lookup(cache, &key);

	if (epilogue)
		return epilogue;
	epilogue = find(binary, address, is_return_address);
	epilogue->key = key;
	g_hash_table_insert(cache, &epilogue->key, epilogue);
	return epilogue;
}

struct frame {
	const struct unwinder *state;
	const struct machine *machine;
};

/* A call has left only the preserved registers as they were. */
static enum outcome read_leaf(const struct value *leaf, const void *context, uint64_t *number)
{
	const struct frame *frame = context;
	const struct machine *machine = frame->machine;
	uint64_t kept = machine->preserved_registers | 1ULL << machine->stack_pointer;

	if (leaf->kind == VALUE_REGISTER && unwinder_knows(frame->state, leaf->number) &&
	    (!frame->state->is_return_address || kept >> leaf->number & 1)) {
		*number = frame->state->registers[leaf->number];
		return OUTCOME_KNOWN;
	}
	return leaf->kind == VALUE_LOAD && leaf->size == machine->word_size &&
			       evaluate_tree(leaf->left, read_leaf, frame, number) ==
				       OUTCOME_KNOWN &&
			       unwinder_read(frame->state, machine, *number, number)
		       ? OUTCOME_KNOWN
		       : OUTCOME_FAILED;
}

static bool evaluate(const struct frame *frame, const struct value *tree, uint64_t *number)
{
	return tree && evaluate_tree(tree, read_leaf, frame, number) == OUTCOME_KNOWN;
}

enum unwound epilogue_unwind(struct unwinder *state, struct binary *binary, uint64_t address)
{
	const struct machine *machine = binary->machine;
	const struct epilogue *epilogue = epilogue_at(binary, address, state->is_return_address);
	struct unwinder caller = { .is_return_address = true, .copies = state->copies };
	const struct frame frame = { state, machine };

	if (!evaluate(&frame, epilogue->return_address, &caller.pc))
		return epilogue->has_frame_record && unwinder_knows(state, machine->frame_pointer)
			       ? unwinder_follow_record(state, machine,
							state->registers[machine->frame_pointer])
			       : UNWOUND_LOST;
	for (unsigned number = 0; number < UNWINDER_REGISTERS; number++)
		caller.known |= (uint64_t)evaluate(&frame, epilogue->registers[number],
						   &caller.registers[number])
				<< number;
	return unwinder_arrive(state, &caller, machine);
}

enum unwound epilogue_unwind_frameless(struct unwinder *state, const struct machine *machine)
{
	struct unwinder caller = *state;
	uint64_t *top = &caller.registers[machine->stack_pointer];

	caller.is_return_address = true;
	if (machine->link_register)
		caller.pc = state->registers[machine->link_register];
	else if (!machine->pushes_return_address ||
		 !unwinder_read(state, machine, *top, &caller.pc))
		return UNWOUND_LOST;
	*top += machine->entry_cfa_offset;
	return unwinder_arrive(state, &caller, machine);
}
