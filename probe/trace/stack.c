#include "probe/trace/stack.h"

#include "dwarf/code/unwind.h"
#include "dwarf/names/demangle.h"
#include "probe/base/json.h"
#include "probe/trace/hit_value.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>
#include <string.h>

#define X86_64_FRAME_RECORD 16

/* What a function does with the frame pointer, at one address. */
enum chain {
	CHAIN_KEPT, /* its frame is on the chain */
	CHAIN_UNTOUCHED, /* it has no frame, so the pointer is still its caller's */
	CHAIN_BROKEN,
	CHAIN_UNKNOWN,
};

static enum chain chain_at(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
	if (!binary || !binary->machine->frame_pointer || !unwind_frame_rule(binary, address, rule))
		return CHAIN_UNKNOWN;
	if (rule->reg == binary->machine->stack_pointer &&
	    rule->offset == binary->machine->entry_cfa_offset)
		return CHAIN_UNTOUCHED;
	/* Go keeps frame pointers, though its tables go by the stack pointer. */
	if (elffile_section(binary->file, ".go.buildinfo"))
		return CHAIN_KEPT;
	/* A realigned frame holds a copy of its return address in the usual place. */
	if (rule->reg == binary->machine->frame_pointer &&
	    (rule->offset == X86_64_FRAME_RECORD || rule->is_indirect))
		return CHAIN_KEPT;
	return CHAIN_BROKEN;
}

struct value *stack_caller(struct binary *binary, uint64_t address)
{
	struct frame_rule rule;
	enum chain chain = chain_at(binary, address, &rule);

	if (chain == CHAIN_KEPT || chain == CHAIN_UNKNOWN || rule.is_indirect)
		return NULL;

	unsigned size = binary->machine->word_size;

	return value_load(value_add(value_register(rule.reg), rule.offset - size), size);
}

static void clear_frame(void *data)
{
	struct frame *frame = data;

	g_free(frame->function);
	g_free(frame->binary);
}

void stack_init(struct stack *stack)
{
	*stack = (struct stack){ .frames = g_array_new(FALSE, FALSE, sizeof(struct frame)) };
	g_array_set_clear_func(stack->frames, clear_frame);
}

void stack_clear(struct stack *stack)
{
	g_clear_pointer(&stack->frames, g_array_unref);
}

/* A return address may be just past the end of the function that made the call. */
void stack_add_kernel(struct stack *stack, const uint64_t *addresses, size_t count)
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

/* `place` is that of `address` less `back`. */
static void add_user_frame(struct stack *stack, uint64_t address, const struct code_place *place,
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
	if (is_outermost(frame.function))
		stack->is_cut = false;
}

/* `before` is how the chain led here. Returns how it goes on. */
static enum chain add_caller(struct stack *stack, struct codemap *map, int pid, uint64_t address,
			     enum chain before)
{
	struct code_place place = codemap_find(map, pid, address - 1);
	struct frame_rule rule;

	if (before == CHAIN_UNKNOWN && !place.path)
		return CHAIN_BROKEN;
	add_user_frame(stack, address, &place, 1);
	return chain_at(place.binary, place.address, &rule);
}

void stack_add_user(struct stack *stack, struct codemap *map, const struct user_trace *trace)
{
	if (!trace->count)
		return;

	struct code_place top =
		trace->site ? *trace->site : codemap_find(map, trace->pid, trace->addresses[0]);
	struct frame_rule rule;
	enum chain chain = chain_at(top.binary, top.address, &rule);

	stack->is_cut = true;
	add_user_frame(stack, trace->addresses[0], &top, 0);
	if (trace->caller) {
		enum chain callers = add_caller(stack, map, trace->pid, trace->caller, CHAIN_KEPT);

		chain = chain == CHAIN_UNTOUCHED ? callers : CHAIN_BROKEN;
	}
	for (size_t i = 1; i < trace->count && (chain == CHAIN_KEPT || chain == CHAIN_UNKNOWN); i++)
		chain = add_caller(stack, map, trace->pid, trace->addresses[i], chain);
}

static void print_frame(GString *out, const struct frame *frame)
{
	g_string_append_c(out, '\t');
	if (frame->function) {
		hit_value_escape(out, frame->function, strlen(frame->function));
		g_string_append_printf(out, "+%" PRIu64, frame->offset);
	} else {
		g_string_append_printf(out, "<unresolved> at 0x%" PRIx64,
				       frame->offset ?: frame->address);
	}
	if (frame->binary) {
		g_string_append(out, " in ");
		hit_value_escape(out, frame->binary, strlen(frame->binary));
	}
	g_string_append_c(out, '\n');
}

void stack_print(GString *out, const struct stack *stack)
{
	for (guint i = 0; i < stack->frames->len; i++)
		print_frame(out, &g_array_index(stack->frames, struct frame, i));
	if (stack->is_cut)
		g_string_append(out, "\t... (cut short)\n");
}

void stack_add_json(json_object *hit, const struct stack *stack)
{
	json_object *frames = json_add_array(hit, "stack");

	for (guint i = 0; i < stack->frames->len; i++) {
		const struct frame *frame = &g_array_index(stack->frames, struct frame, i);
		json_object *object = json_append_object(frames);

		json_add_hex(object, "address", frame->address);
		json_add_text(object, "function", frame->function ?: "<unresolved>");
		json_add_int(object, "offset", (int64_t)frame->offset);
		json_add_text(object, "binary", frame->binary);
	}
	json_add_bool(hit, "stack_cut_short", stack->is_cut);
}
