#include "dwarf/vars/go_stacks.h"

#include "dwarf/types/typesearch.h"
#include "dwarf/vars/call_identity.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/member.h"
#include "dwarf/vars/tls.h"

/* Between the frames of Go that a call of C parts. */
#define ROOM_FOR_C (512 << 10)

struct runtime {
	struct value *own[2]; /* the `g` that runs, as code in C and code in Go find it; or NULL */
	struct value *marks[2][GO_MARK_COUNT];
};

/* `path` is names between dots. */
static struct value *number_at(struct binary *binary, const struct value *object, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ".", 0);
	g_autoptr(value) found = value_ref(object);

	for (char **name = names; *name && found; name++) {
		g_autoptr(value) outer = found;

		found = member_find(&(struct site){ .binary = binary }, outer, *name, NULL);
	}
	return found ? value_extended(found)
		     : value_unavailable("is kept by a runtime whose layout probe does not know");
}

/* A goroutine is locked to its thread while C calls back into it. */
static void find_marks(struct binary *binary, const struct value *own, struct value **marks)
{
	g_autoptr(value) is_user =
		value_operate(OP_EQUAL, value_ref(own->left), number_at(binary, own, "m.curg"));
	g_autoptr(value) is_free =
		value_operate(OP_EQUAL, number_at(binary, own, "lockedm"), value_constant(0));

	marks[GO_MARK_USER_STACK] = number_at(binary, own, "m.curg.sched.sp");
	marks[GO_MARK_USER_PC] = number_at(binary, own, "m.curg.sched.pc");
	marks[GO_MARK_SYSTEM_STACK] = number_at(binary, own, "m.g0.sched.sp");
	marks[GO_MARK_VDSO_STACK] = number_at(binary, own, "m.vdsoSP");
	marks[GO_MARK_VDSO_PC] = number_at(binary, own, "m.vdsoPC");
	marks[GO_MARK_OTHER_STACK] =
		value_choose(is_user,
			     value_choose(is_free, value_ref(marks[GO_MARK_VDSO_STACK]),
					  value_ref(marks[GO_MARK_SYSTEM_STACK])),
			     value_ref(marks[GO_MARK_USER_STACK]));
}

/* Without C, the runtime points the thread at a block of its own. */
static struct value *thread_variable(struct binary *binary)
{
	const struct machine *machine = binary->machine;

	if (machine->go.thread_offset && !tls_is_in(binary))
		return value_add(value_context(CONTEXT_THREAD_POINTER), machine->go.thread_offset);
	return tls_address_of_symbol(binary, machine->go.thread_variable);
}

static void *find_runtime(struct binary *binary)
{
	const struct machine *machine = binary->machine;
	struct runtime *runtime = g_new0(struct runtime, 1);
	struct type *type = machine->go.goroutine && binary->kind == BINARY_USER &&
					    symtab_named(binary_symtab(binary), "runtime.g0", NULL)
				    ? typesearch_find(binary, NULL, NULL, "runtime.g", NULL)
				    : NULL;

	for (int is_go = 0; type && is_go < 2; is_go++) {
		g_autoptr(value) place =
			is_go ? value_register(machine->go.goroutine) : thread_variable(binary);

		if (!place || place->kind == VALUE_UNAVAILABLE)
			continue;
		runtime->own[is_go] = value_typed(
			value_load(is_go ? value_ref(place)
					 : value_load(value_ref(place), machine->word_size),
				   type->size),
			type);
		find_marks(binary, runtime->own[is_go], runtime->marks[is_go]);
	}
	return runtime;
}

static void free_runtime(void *data)
{
	struct runtime *runtime = data;

	for (int is_go = 0; is_go < 2; is_go++) {
		g_clear_pointer(&runtime->own[is_go], value_unref);
		for (int i = 0; i < GO_MARK_COUNT; i++)
			g_clear_pointer(&runtime->marks[is_go][i], value_unref);
	}
	g_free(runtime);
}

struct value *const *go_stacks_marks(struct binary *binary, bool is_in_go_code)
{
	const struct runtime *runtime = binary->kind == BINARY_USER
						? binary_part(binary, find_runtime, free_runtime)
						: NULL;

	return runtime && runtime->own[is_in_go_code] ? runtime->marks[is_in_go_code] : NULL;
}

static struct value *number_for(struct binary *binary, const struct site *site, const char *path)
{
	const struct runtime *runtime = binary_part(binary, find_runtime, free_runtime);
	const struct value *own = runtime->own[function_language(site->function)->moves_stacks];

	if (!own || (site->binary != binary && value_has_kind(own, VALUE_ADDRESS)))
		return value_unavailable("is in a goroutine that cannot be found from there");
	return number_at(binary, own, path);
}

struct value *go_stacks_goroutine(struct binary *binary, const struct site *site)
{
	return frame_goroutine(site) ?: number_for(binary, site, "m.curg");
}

struct value *go_stacks_goroutine_of_thread(struct binary *binary)
{
	const struct value *own =
		((const struct runtime *)binary_part(binary, find_runtime, free_runtime))
			->own[false];

	if (!own || value_has_kind(own, VALUE_ADDRESS))
		return value_unavailable("is in a goroutine that cannot be found from there");
	return number_at(binary, own, "m.curg");
}

struct value *go_stacks_position(struct binary *binary, const struct site *site)
{
	struct value *position =
		value_operate(OP_SUBTRACT, call_identity_position(site),
			      value_operate(OP_MULTIPLY, number_for(binary, site, "m.ncgo"),
					    value_constant(ROOM_FOR_C)));

	if (function_language(site->function)->moves_stacks)
		return position;

	struct value *left_at =
		value_operate(OP_SUBTRACT, number_for(binary, site, "m.curg.sched.sp"),
			      number_for(binary, site, "m.curg.stack.hi"));

	position = value_operate(OP_SUBTRACT, position, number_for(binary, site, "m.g0.sched.sp"));
	return value_add(value_operate(OP_ADD, position, left_at), ROOM_FOR_C);
}
