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
		address = value_operate(
			OP_ADD, g_steal_pointer(&address),
			value_operate(OP_MULTIPLY, register_named(binary->machine, index),
				      value_constant(parts[2] && parts[2][0]
							     ? g_ascii_strtoull(parts[2], NULL, 10)
							     : 1)));
	return value_load(g_steal_pointer(&address), size);
}

/* Arm's `[BASE, OFFSET]`. */
static struct value *read_bracketed(struct binary *binary, const char *operand, unsigned size)
{
	const char *at = operand + strcspn(operand, ",]");

	at += strspn(at, ", #");

	struct value *offset =
		g_ascii_isalpha(*at) ? register_named(binary->machine, at) : read_sum(binary, &at);
	g_autoptr(value) address =
		value_operate(OP_ADD, register_named(binary->machine, operand + 1), offset);

	return strchr(at, ',') || !g_str_has_suffix(at, "]")
		       ? unreadable(operand)
		       : value_load(g_steal_pointer(&address), size);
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
