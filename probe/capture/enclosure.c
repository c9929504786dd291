#include "probe/capture/enclosure.h"

static const struct frame *frame_at(const struct stack *stack, guint position)
{
	return &g_array_index(stack->frames, struct frame, position);
}

/* A part that gcc has split off has the function's name, and other addresses. */
static bool is_frame_of(const struct callgraph_function *function, const struct frame *frame)
{
	if (frame->is_inlined || !frame->function)
		return false;
	return g_str_equal(frame->function, function->name) ||
	       (function_holds(function->function, frame->linked_address) &&
		g_strcmp0(frame->binary, function->path) == 0);
}

/* Goroutines and the kernel make no use of a position. `later` calls have their frames below. */
static bool find_by_function(const struct stack *stack, guint later, struct enclosure *found)
{
	for (guint i = 0; i < stack->frames->len; i++) {
		if (!is_frame_of(found->call.function, frame_at(stack, i)) || later--)
			continue;
		found->frames = i + 1;
		found->has_own_frame = true;
		return true;
	}
	return false;
}

/* Its caller's frame has its return address, and its CFA for a stack pointer. */
static bool find_by_caller(const struct stack *stack, struct enclosure *found)
{
	const struct open_call *call = &found->call;

	for (guint i = 1; i < stack->frames->len; i++) {
		const struct frame *caller = frame_at(stack, i);

		if (caller->stack_pointer != call->position ||
		    (uint32_t)caller->address != call->return_address)
			continue;
		found->frames = i;
		found->has_own_frame = is_frame_of(call->function, frame_at(stack, i - 1));
		return found->has_own_frame || call->may_have_jumped;
	}
	return false;
}

static bool encloses(const struct stack *stack, guint later, struct enclosure *found)
{
	struct function *function = found->call.function->function;
	bool is_in_kernel = function->binary->kind != BINARY_USER;
	bool has_position = !is_in_kernel && found->call.return_address;
	guint count = stack->frames->len;

	found->is_sure = true;
	if (has_position ? find_by_caller(stack, found) : find_by_function(stack, later, found))
		return true;
	found->frames = count;
	/* Nothing ends a call in the kernel but its return. */
	if (is_in_kernel) {
		while (found->frames && frame_at(stack, found->frames - 1)->stack_pointer)
			found->frames--;
		return true;
	}
	/* A stack ends at main(), so that has no caller. */
	if (count && !stack->is_cut &&
	    is_frame_of(found->call.function, frame_at(stack, count - 1)) &&
	    frame_at(stack, count - 1)->stack_pointer <= found->call.position)
		return found->has_own_frame = true;
	found->is_sure = false;
	return stack->is_cut && (!has_position || !count ||
				 frame_at(stack, count - 1)->stack_pointer < found->call.position);
}

bool enclosure_find(const GArray *calls, const struct stack *stack, bool wants_outermost,
		    struct enclosure *found)
{
	guint later = 0;

	for (guint i = 0; i < calls->len && (wants_outermost || !later); i++) {
		struct enclosure each = { .call = g_array_index(calls, struct open_call, i) };

		if (!encloses(stack, later, &each))
			continue;
		if (each.is_sure || !later || !found->is_sure)
			*found = each;
		later++;
	}
	return later;
}
