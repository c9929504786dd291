#include "probe/plan/raw.h"

#include "probe/plan/cast.h"
#include "probe/plan/regs.h"
#include "tracefs/fetch.h"
#include "tracefs/kallsyms.h"

#include <string.h>

static struct event_def probe_at(const struct lowering *where)
{
	return (struct event_def){ .kind = where->binary->kind == BINARY_USER ? EVENT_UPROBE
									      : EVENT_KPROBE,
				   .is_return = where->is_return };
}

static struct value *constant_text(const char *quoted)
{
	static struct type character = {
		.kind = TYPE_INTEGER, .name = "char", .size = 1, .is_char = true
	};
	GArray *bytes = value_piece_array();
	size_t length = strlen(quoted) - strlen("\\\"\"");

	for (size_t i = 0; i <= length; i++)
		value_add_piece(bytes, value_constant(i < length ? (uint8_t)quoted[2 + i] : 0), 8);
	return value_typed(value_pieces(bytes),
			   type_array_of(&character, length + 1, DISPLAY_NATURAL));
}

static struct value *register_value(const struct lowering *where, const char *name)
{
	const struct machine *machine = where->binary->machine;
	int number = regs_number(machine, name);

	if (number >= 0)
		return value_register(number);
	/* That is how a definition reaches a program's globals. */
	if (where->binary->kind == BINARY_USER && !where->is_return &&
	    insn_is_listed(name + 1, machine->kernel_registers.program_counter))
		return value_address(where->address);
	return value_kernel_name(name);
}

static struct value *symbol_value(const struct fetch *fetch)
{
	const struct kallsym *symbol = kallsyms_find(NULL, fetch->text, NULL);

	return symbol && symbol->address
		       ? value_constant(symbol->address + fetch->number)
		       : value_unavailable("names '%s', which is no symbol of the running kernel",
					   fetch->text);
}

static struct value *source_value(const struct lowering *where, const struct fetch *fetch)
{
	const struct machine *machine = where->binary->machine;
	struct value *stack;

	switch (fetch->source) {
	case FETCH_FROM_REGISTER:
		return register_value(where, fetch->text);
	case FETCH_FROM_RESULT:
		return value_register(machine->return_register);
	case FETCH_FROM_STACK:
		return value_register(machine->stack_pointer);
	case FETCH_FROM_STACK_SLOT:
		stack = value_register(machine->stack_pointer);
		return value_load(value_add(stack, (int64_t)(fetch->number * machine->word_size)),
				  machine->word_size);
	case FETCH_FROM_ARGUMENT:
		return fetch->number <= machine->argument_count && !where->is_return
			       ? value_register(machine->arguments[fetch->number - 1])
			       : value_kernel_name(fetch->text);
	case FETCH_FROM_COMM:
		return value_context(CONTEXT_COMM);
	case FETCH_FROM_CONSTANT:
		return value_constant(fetch->number);
	case FETCH_FROM_SYMBOL:
		return symbol_value(fetch);
	case FETCH_FROM_FILE_OFFSET: {
		uint64_t address;

		return elffile_address_of(where->binary->file, fetch->number, &address)
			       ? value_address(address)
			       : value_unavailable("is at an offset that the file does not load");
	}
	default:
		return value_kernel_name(fetch->text);
	}
}

static struct value *tree_of(const struct lowering *where, const struct fetch *fetch)
{
	struct value *tree = source_value(where, fetch);

	for (unsigned i = 0; i < fetch->load_count; i++) {
		tree = value_load(value_add(tree, fetch->loads[i].offset),
				  where->binary->machine->word_size);
		tree = fetch->loads[i].from_user ? value_in_user_memory(tree) : tree;
	}
	return tree;
}

struct value *raw_value(const struct lowering *where, const struct event_arg *arg)
{
	const struct machine *machine = where->binary->machine;
	struct event_def def = probe_at(where);
	g_autoptr(GError) error = NULL;
	struct fetch fetch;

	if (!fetch_check(&def, arg, &error) || !fetch_parse(&def, arg->fetch, &fetch, &error))
		return value_typed(value_unavailable("is out of reach, as %s", error->message),
				   type_integer(8, false));
	if (fetch.source == FETCH_FROM_TEXT)
		return constant_text(arg->fetch);

	g_autoptr(value) tree = tree_of(where, &fetch);

	return cast_fetch(machine, tree,
			  arg->type
				  ?: fetch.source == FETCH_FROM_COMM ? "string"
								     : NULL);
}

bool raw_check_loads(const struct lowering *where, const char *text, GError **error)
{
	struct event_def def = probe_at(where);
	struct fetch fetch;

	return !fetch_parse(&def, text, &fetch, NULL) ||
	       (fetch.load_count < 2 && fetch.source != FETCH_FROM_STACK_SLOT) ||
	       lower_check_chain(where, error);
}

char *raw_move(const struct lowering *from, const struct lowering *to, const char *text,
	       GError **error)
{
	struct event_def def = probe_at(from);
	struct fetch fetch;

	if (!fetch_parse(&def, text, &fetch, error))
		return NULL;
	if (fetch.source != FETCH_FROM_REGISTER || !fetch.load_count ||
	    regs_number(from->binary->machine, fetch.text) >= 0)
		return g_strdup(text);

	g_autoptr(value) tree = tree_of(from, &fetch);

	return lower_fetch(to, tree, error);
}
