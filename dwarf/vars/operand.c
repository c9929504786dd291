#include "dwarf/vars/operand.h"

#include "dwarf/vars/location.h"

#include <string.h>

static struct value *unreadable(const char *operand)
{
	return value_unavailable("is at '%s', an operand that probe cannot read", operand);
}

static struct value *register_named(const struct machine *machine, const char *text)
{
	struct value *named =
		machine->register_operand ? machine->register_operand(machine, text) : NULL;

	return named ?: value_unavailable("is in a register that the kernel cannot read");
}

static struct value *symbol_address(struct binary *binary, const char *name)
{
	unsigned count;
	const struct symbol *symbol = symtab_named(binary_symtab(binary), name, &count);

	if (count == 1)
		return location_static_address(binary, symbol->address);
	return value_unavailable(count ? "is at '%s', a name that several symbols have"
				       : "is at '%s', which is not in the symbol table",
				 name);
}

/* A sum of numbers and at most one symbol, such as `8+stock`. Moves `text` past it. */
static struct value *read_sum(struct binary *binary, const char **text)
{
	struct value *sum = value_constant(0);

	for (;;) {
		bool is_negative = **text == '-';
		const char *start = *text + (is_negative || **text == '+');
		size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$");
		g_autofree char *term = g_strndup(start, length);

		if (!length)
			return sum;
		sum = value_operate(is_negative ? OP_SUBTRACT : OP_ADD, sum,
				    g_ascii_isdigit(*term)
					    ? value_constant(g_ascii_strtoull(term, NULL, 0))
					    : symbol_address(binary, term));
		*text = start + length;
	}
}

/* Takes over both. */
static struct value *add_index(struct value *base, struct value *index)
{
	return value_explained(
		value_operate(OP_ADD, base, index),
		"is at an address with an index register, which the kernel cannot add");
}

/* `OFFSET(BASE,INDEX,SCALE)`, each part optional. */
static struct value *read_memory(struct binary *binary, const char *operand, unsigned size)
{
	const char *at = operand;
	g_autoptr(value) address = read_sum(binary, &at);

	if (*at && (*at != '(' || !g_str_has_suffix(at, ")")))
		return unreadable(operand);

	g_auto(GStrv) parts = g_strsplit_set(at + (*at == '('), ",)", 4);
	const char *index = parts[0] ? parts[1] : NULL;

	if (parts[0] && parts[0][0] && strcmp(parts[0], "%rip") != 0)
		address = value_operate(OP_ADD, register_named(binary->machine, parts[0]),
					g_steal_pointer(&address));
	if (index && *index)
		address = add_index(
			g_steal_pointer(&address),
			value_operate(OP_MULTIPLY, register_named(binary->machine, index),
				      value_constant(parts[2] && parts[2][0]
							     ? g_ascii_strtoull(parts[2], NULL, 10)
							     : 1)));
	return value_load(g_steal_pointer(&address), size);
}

/* Arm's `x1`, `x1, lsl 2`, `w1, uxtw` or `w1, sxtw #2`, up to the closing bracket. Else NULL. */
static struct value *read_index(const struct machine *machine, const char *text)
{
	const char *how = text + strcspn(text, ",]");
	g_autoptr(value) index = register_named(machine, text);

	if (*how == ']')
		return g_steal_pointer(&index);
	how += strspn(how, ", ");

	size_t length = strspn(how, G_CSET_a_2_z);
	uint64_t shift = g_ascii_strtoull(how + length + strspn(how + length, " #"), NULL, 10);

	if (g_str_has_prefix(how, "sxtw"))
		index = value_operate(
			OP_SHIFT_RIGHT_SIGNED,
			value_operate(OP_SHIFT_LEFT, g_steal_pointer(&index), value_constant(32)),
			value_constant(32));
	else if (g_str_has_prefix(how, "uxtw"))
		index = value_bits(g_steal_pointer(&index), 0, 32);
	else if (!g_str_has_prefix(how, "lsl"))
		return NULL;
	return value_operate(OP_SHIFT_LEFT, g_steal_pointer(&index), value_constant(shift));
}

/* Arm's `[BASE, OFFSET]` and `[BASE, INDEX]`. */
static struct value *read_bracketed(struct binary *binary, const char *operand, unsigned size)
{
	const char *at = operand + strcspn(operand, ",]");

	at += strspn(at, ", #");

	bool is_indexed = g_ascii_isalpha(*at);
	g_autoptr(value) offset =
		is_indexed ? read_index(binary->machine, at) : read_sum(binary, &at);

	if (!offset || !g_str_has_suffix(at, "]") || (!is_indexed && at[1]))
		return unreadable(operand);

	struct value *base = register_named(binary->machine, operand + 1);

	return value_load(is_indexed ? add_index(base, g_steal_pointer(&offset))
				     : value_operate(OP_ADD, base, g_steal_pointer(&offset)),
			  size);
}

struct value *operand_read(struct binary *binary, const char *operand, unsigned size)
{
	const struct machine *machine = binary->machine;

	const char *at = operand + (*operand == '$' || *operand == '#');

	if (strchr(operand, ':'))
		return value_unavailable("is thread-local, which the kernel cannot fetch");

	if (!*operand || (machine->has_bare_registers && !strchr(operand, '%')))
		return unreadable(operand);
	if (*operand == '[')
		return read_bracketed(binary, operand, size);
	if (*operand == '%' || (!machine->marks_immediates && g_ascii_isalpha(*operand)))
		return register_named(machine, operand);
	if (machine->marks_immediates ? at == operand : strchr(operand, '(') != NULL)
		return read_memory(binary, operand, size);

	g_autoptr(value) constant = read_sum(binary, &at);

	return *at ? unreadable(operand) : g_steal_pointer(&constant);
}
