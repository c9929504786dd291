#include "dwarf/arch/effects.h"

#include <string.h>

void effects_add(struct effects *effects, struct value *to, struct value *from)
{
	if (to)
		effects->moves[effects->count++] = (struct move){ to, from };
	else if (from)
		value_unref(from);
}

void effects_clear(struct effects *effects)
{
	g_clear_pointer(&effects->accessed, value_unref);
	for (; effects->count; effects->count--) {
		value_unref(effects->moves[effects->count - 1].to);
		g_clear_pointer(&effects->moves[effects->count - 1].from, value_unref);
	}
}

char **effects_split_operands(const char *operands)
{
	g_autofree char *text = g_strdup(operands);
	int depth = 0;

	for (char *at = text; *at; at++) {
		depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
		if (*at == ',' && !depth)
			*at = '\n';
	}

	char **parts = g_strsplit(g_strstrip(text), "\n", -1);

	for (char **part = parts; *part; part++)
		g_strstrip(*part);
	return parts;
}

struct value *effects_low_bytes(struct value *whole, unsigned size)
{
	if (!whole || size >= sizeof(uint64_t) ||
	    (whole->kind == VALUE_LOAD && whole->size <= size))
		return whole;
	return value_bits(whole, 0, 8ULL * size);
}

struct value *effects_sign_extended(struct value *whole, unsigned size)
{
	return whole ? value_signed_bits(value_bits(whole, 0, 8ULL * size), 8ULL * size) : NULL;
}
