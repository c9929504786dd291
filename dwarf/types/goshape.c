#include "dwarf/types/goshape.h"

#include "dwarf/types/godescriptor.h"

#include <string.h>

#define POINTER_SHAPE "go.shape.*uint8"
#define DICTIONARY "..dict."

/* Before Go 1.20 its position follows, as in `_0`. */
bool goshape_is_pointer(const char *type_name)
{
	return type_name && g_str_has_prefix(type_name, POINTER_SHAPE);
}

/* The names in the first brackets of `name`. */
static GPtrArray *type_arguments(const char *name)
{
	GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);
	const char *start = strchr(name, '[');
	int depth = 0;

	for (const char *at = start; at && *at && (at == start || depth); at++) {
		depth += (strchr("[({", *at) != NULL) - (strchr("])}", *at) != NULL);
		if (depth == 0 || (depth == 1 && *at == ',')) {
			g_ptr_array_add(arguments, g_strndup(start + 1, at - start - 1));
			start = at;
		}
	}
	return arguments;
}

/* `main.Keep` or `main.List`, whether of a function, of `main.(*List[T]).Push` or of a dictionary.
 */
static char *generic_name(const char *name)
{
	g_autoptr(GString) head = g_string_new_len(name, (gssize)strcspn(name, "["));

	g_string_replace(head, DICTIONARY, ".", 1);
	g_string_replace(head, "(*", "", 1);
	return g_strdup(head->str);
}

/* Whether the type of this name may be a pointer. */
static bool may_have_shape(struct binary *binary, Dwarf_Die *neighbour, const char *name)
{
	Dwarf_Die die, peeled;

	return name[0] == '*' || !godescriptor_named(binary, neighbour, name, &die) ||
	       dwarf_peel_type(&die, &peeled) || dwarf_tag(&peeled) == DW_TAG_pointer_type;
}

bool goshape_resolve(struct binary *binary, Dwarf_Die *parameter, Dwarf_Die *actual)
{
	g_autoptr(GArray) parents = die_parents(binary, parameter);
	const char *function =
		parents && parents->len
			? die_name(&g_array_index(parents, Dwarf_Die, parents->len - 1))
			: NULL;
	Dwarf_Die shape;

	if (!function || !die_follow(parameter, DW_AT_type, &shape) ||
	    !goshape_is_pointer(die_name(&shape)))
		return false;

	g_autoptr(GPtrArray) shapes = type_arguments(function);
	g_autofree char *own = generic_name(function), *only = NULL;
	g_autoptr(GPtrArray) dictionaries = symtab_containing(binary_symtab(binary), DICTIONARY);

	for (guint d = 0; d < dictionaries->len; d++) {
		const char *symbol = ((const struct symbol *)dictionaries->pdata[d])->name;
		g_autofree char *generic = generic_name(symbol);
		g_autoptr(GPtrArray) types =
			g_str_equal(generic, own) ? type_arguments(symbol) : NULL;

		if (types && types->len != shapes->len)
			return false;
		for (guint i = 0; types && i < types->len; i++) {
			if (!g_str_equal(shapes->pdata[i], die_name(&shape)) ||
			    !may_have_shape(binary, &shape, types->pdata[i]))
				continue;
			if (only && !g_str_equal(only, types->pdata[i]))
				return false;
			only = only ?: g_strdup(types->pdata[i]);
		}
	}
	return only && godescriptor_named(binary, &shape, only, actual);
}
