#include "dwarf/code/replay.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/decode.h"

#define REGISTERS 96
/* Compilers call these before the parameters are safe, so they change no register. */
#define TRANSPARENT "mcount _mcount __fentry__ __rust_probestack __probestack"
#define COPYING "memcpy memmove __asan_memcpy"

struct store {
	struct value *memory; /* a VALUE_LOAD */
	struct value *value;
};

struct replay {
	struct binary *binary;
	struct value *registers[REGISTERS]; /* NULL while it is unchanged */
	GArray *stores;
	unsigned unknowns, steps;
};

static void clear_store(void *data)
{
	value_unref(((struct store *)data)->memory);
	value_unref(((struct store *)data)->value);
}

struct replay *replay_new(struct binary *binary)
{
	struct replay *replay = g_new0(struct replay, 1);

	replay->binary = binary;
	replay->stores = g_array_new(false, false, sizeof(struct store));
	g_array_set_clear_func(replay->stores, clear_store);
	return replay;
}

struct replay *replay_copy(const struct replay *replay)
{
	struct replay *copy = replay_new(replay->binary);

	copy->unknowns = replay->unknowns;
	copy->steps = replay->steps;
	for (unsigned i = 0; i < REGISTERS; i++)
		copy->registers[i] = replay->registers[i] ? value_ref(replay->registers[i]) : NULL;
	for (guint i = 0; i < replay->stores->len; i++) {
		const struct store *each = &g_array_index(replay->stores, struct store, i);
		struct store same = { value_ref(each->memory), value_ref(each->value) };

		g_array_append_val(copy->stores, same);
	}
	return copy;
}

void replay_free(struct replay *replay)
{
	for (unsigned i = 0; i < REGISTERS; i++)
		g_clear_pointer(&replay->registers[i], value_unref);
	g_array_unref(replay->stores);
	g_free(replay);
}

/* How far into the store that byte is. Negative if it lies before it, and INT64_MAX if unrelated.
 */
static int64_t distance_into(const struct store *store, struct origin byte)
{
	return value_equal(value_base(store->memory->left), byte.base)
		       ? (int64_t)((uint64_t)byte.offset -
				   (uint64_t)value_offset(store->memory->left))
		       : INT64_MAX;
}

/* Takes over `address`. */
static struct value *load(const struct replay *replay, struct value *address, uint64_t size)
{
	g_autoptr(value) memory = value_load(address, size);
	struct origin first = origin_of(memory, 0);

	for (guint left = first.base ? replay->stores->len : 0; left--;) {
		const struct store *store = &g_array_index(replay->stores, struct store, left);
		int64_t distance = distance_into(store, first);
		struct origin part = origin_of(store->value, distance);

		if (distance >= (int64_t)store->memory->size || distance <= -(int64_t)size)
			continue;
		if (!distance && size <= store->memory->size)
			return effects_low_bytes(value_ref(store->value), size);
		if (distance > 0 && distance + size <= store->memory->size && part.base)
			return origin_value(part, size);
		return value_unavailable("is pieced together");
	}
	return g_steal_pointer(&memory);
}

struct value *replay_evaluate(const struct replay *replay, const struct value *tree)
{
	switch (tree->kind) {
	case VALUE_REGISTER:
		return value_ref(tree->number < REGISTERS ? replay->registers[tree->number] ?: tree
							  : tree);
	case VALUE_LOAD:
		return load(replay, replay_evaluate(replay, tree->left), tree->size);
	case VALUE_OPERATION:
		return value_operate(tree->operation, replay_evaluate(replay, tree->left),
				     replay_evaluate(replay, tree->right));
	case VALUE_BITS:
		return value_bits(replay_evaluate(replay, tree->left), tree->number, tree->size);
	default:
		return value_ref(tree);
	}
}

/* `tree` may be NULL. */
static struct value *known_or_new(struct replay *replay, const struct value *tree)
{
	g_autoptr(value) known = tree ? replay_evaluate(replay, tree) : NULL;

	return known && known->kind != VALUE_UNAVAILABLE ? g_steal_pointer(&known)
							 : value_input(replay->unknowns++);
}

/* Takes over `value`. */
static void set_register(struct replay *replay, uint64_t number, struct value *value)
{
	g_clear_pointer(&replay->registers[number], value_unref);
	replay->registers[number] = value;
}

static void apply(struct replay *replay, const struct effects *effects)
{
	struct store moved[EFFECTS_MAX_MOVES];

	for (unsigned i = 0; i < effects->count; i++) {
		const struct value *to = effects->moves[i].to;

		moved[i] = (struct store){ to->kind == VALUE_LOAD
						   ? value_load(known_or_new(replay, to->left),
								to->size)
						   : value_ref(to),
					   known_or_new(replay, effects->moves[i].from) };
	}
	for (unsigned number = 0; number < 32; number++)
		if (effects->clobbered & 1U << number)
			set_register(replay, number, known_or_new(replay, NULL));
	for (unsigned number = 0; effects->clobbered_vectors && number < REGISTERS; number++)
		if (machine_is_among(replay->binary->machine, number, 0,
				     effects->clobbered_vectors))
			set_register(replay, number, known_or_new(replay, NULL));
	for (unsigned i = 0; i < effects->count; i++) {
		if (moved[i].memory->kind == VALUE_LOAD) {
			g_array_append_val(replay->stores, moved[i]);
			continue;
		}
		if (moved[i].memory->kind == VALUE_REGISTER)
			set_register(replay, moved[i].memory->number, value_ref(moved[i].value));
		clear_store(&moved[i]);
	}
}

static const char *callee_name(struct binary *binary, const struct insn *call)
{
	const struct symbol *symbol =
		call->target ? symtab_function_at(binary_symtab(binary), call->target) : NULL;

	return linkage_callee(binary, call) ?: symbol ? symbol->name : "";
}

/* As memcpy() does it, from the first three arguments. */
static void copy_memory(struct replay *replay)
{
	const struct machine *machine = replay->binary->machine;
	g_autoptr(value) argument = value_register(machine->arguments[2]);
	g_autoptr(value) size = replay_evaluate(replay, argument);
	g_auto(effects) copy = { 0 };

	if (machine->argument_count && size->kind == VALUE_CONSTANT && size->number &&
	    size->number <= UINT32_MAX)
		effects_add(&copy, value_load(value_register(machine->arguments[0]), size->number),
			    value_load(value_register(machine->arguments[1]), size->number));
	apply(replay, &copy);
}

/* The kernel's call for ftrace is the first instruction, or follows a landing pad. */
static void call(struct replay *replay, const struct insn *insn)
{
	const struct machine *machine = replay->binary->machine;
	const char *name = callee_name(replay->binary, insn);

	if (insn_is_listed(name, TRANSPARENT) ||
	    (replay->binary->kind != BINARY_USER && replay->steps <= 2))
		return;
	if (insn_is_listed(name, COPYING))
		copy_memory(replay);
	apply(replay, &(struct effects){ .clobbered = ~(machine->preserved_registers |
							1U << machine->stack_pointer),
					 .clobbered_vectors = ALL_REGISTERS });
}

bool replay_step(struct replay *replay, uint64_t address, struct insn *insn)
{
	g_auto(effects) effects = { 0 };

	if (!decode_effects(replay->binary, address, insn, &effects))
		return false;
	replay->steps++;
	if (insn->flow == FLOW_CALL)
		call(replay, insn);
	else if (insn->flow != FLOW_RETURN)
		apply(replay, &effects);
	return true;
}

/* Of `first`, given what register `holder` has come to. NULL unless that is it plus a constant. */
static struct value *solve(const struct replay *replay, unsigned holder, const struct value *first)
{
	g_autoptr(value) place = value_register(holder);
	g_autoptr(value) now = replay_evaluate(replay, place);

	return value_equal(value_base(now), first)
		       ? value_add(g_steal_pointer(&place), -value_offset(now))
		       : NULL;
}

struct value *replay_recover(const struct replay *replay, unsigned number)
{
	const struct machine *machine = replay->binary->machine;
	g_autoptr(value) first = value_register(number),
			 top = value_register(machine->stack_pointer);
	struct value *found = solve(replay, number, first);

	for (unsigned holder = 0; !found && holder < 32; holder++)
		found = solve(replay, holder, first);

	g_autoptr(value) first_top = solve(replay, machine->stack_pointer, top);

	for (guint i = 0; !found && first_top && i < replay->stores->len; i++) {
		const struct value *memory = g_array_index(replay->stores, struct store, i).memory;
		g_autoptr(value) held = load(replay, value_ref(memory->left), machine->word_size);

		if (value_equal(held, first) && value_equal(value_base(memory->left), top))
			found = value_load(
				value_add(value_ref(first_top), value_offset(memory->left)),
				machine->word_size);
	}
	return found ?: value_unavailable("has been overwritten");
}

bool replay_first_write(const struct replay *replay, struct origin memory, struct origin *origin)
{
	for (guint i = 0; i < replay->stores->len; i++) {
		const struct store *store = &g_array_index(replay->stores, struct store, i);
		int64_t distance = distance_into(store, memory);

		if (distance >= 0 && distance < (int64_t)store->memory->size) {
			*origin = origin_of(store->value, distance);
			return true;
		}
	}
	return false;
}
