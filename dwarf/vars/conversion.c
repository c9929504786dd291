#include "dwarf/vars/conversion.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/typesearch.h"
#include "dwarf/vars/member.h"

#include <string.h>

/* C puts the stars after the type, and Rust and Go before it. */
static struct type *read_type(const struct site *site, const char *text, GError **error)
{
	static const char *const qualifiers[] = { "const", "volatile", "mut", "", NULL };
	static const char *const keywords[] = { "struct", "class", "union", "enum", NULL };
	g_autofree char *plain = g_strdup(text);
	g_autoptr(GString) name = g_string_new(NULL);
	const char *keyword = NULL;
	unsigned stars = 0, depth = 0;

	for (char *at = plain; *at; at++) {
		bool is_star = !depth && (*at == '*' || *at == '&');

		stars += is_star;
		depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
		if (is_star || (!depth && *at == ' '))
			*at = '\n';
	}

	g_auto(GStrv) words = g_strsplit(plain, "\n", -1);

	for (char **word = words; *word; word++) {
		if (!name->len && g_strv_contains(keywords, *word))
			keyword = *word;
		else if (!g_strv_contains(qualifiers, *word))
			g_string_append_printf(name, "%s%s", name->len ? " " : "", *word);
	}

	struct type *type = typesearch_find(site->binary,
					    site->scope ? &scope_instance(site->scope)->die : NULL,
					    keyword, name->str, error);

	for (; type && stars; stars--)
		type = type_pointer_to(type, site->binary->machine->word_size);
	return type;
}

static bool is_number(const struct type *type)
{
	return type_is_scalar(type) && type->size && type->size <= sizeof(uint64_t);
}

static struct value *convert_number(const struct value *number, struct type *type)
{
	struct value *wide =
		type->size > number->type->size ? value_extended(number) : value_ref(number);

	if (type->kind != TYPE_BOOL)
		return value_typed(wide, type);
	value_unref(wide);
	wide = value_operate(OP_EQUAL, value_extended(number), value_constant(0));
	return value_typed(value_operate(OP_XOR, wide, value_constant(1)), type);
}

struct value *conversion_apply(const struct site *site, const struct value *operand,
			       const char *type, GError **error)
{
	const struct machine *machine = site->binary->machine;
	struct type *wanted = read_type(site, type, error);
	g_autoptr(value) referent = member_referent(machine, operand);
	g_autoptr(value) given =
		referent->type->kind == TYPE_ARRAY && wanted && wanted->kind == TYPE_POINTER
			? access_address(machine, referent, type_target(referent->type))
			: value_ref(referent);

	if (!wanted)
		return NULL;
	if (is_number(given->type) && is_number(wanted))
		return convert_number(given, wanted);
	/* An object in memory may be taken for any other. */
	if (!type_is_scalar(given->type) && given->type->kind != TYPE_FLOAT && wanted->size &&
	    given->kind == VALUE_LOAD)
		return access_whole(machine, value_load(value_ref(given->left), wanted->size),
				    wanted);

	g_autofree char *name = type_name(given->type);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "%s cannot be converted to %s%s", name, type,
		    wanted->kind == TYPE_STRUCT ? "\nfor an address, cast to a pointer" : "");
	return NULL;
}
