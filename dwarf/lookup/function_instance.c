#include "dwarf/lookup/function_instance.h"

#include "dwarf/types/dietype.h"

bool function_instance_is_inlined(const struct function_instance *instance)
{
	return instance->scope && instance->scope->kind == SCOPE_INLINED;
}

void function_instance_append_parameters(struct binary *binary, GString *name, Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	const char *separator = "";

	g_string_append_c(name, '(');
	die_for_each_child(child, &origin) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    die_flag(&child, DW_AT_artificial))
			continue;

		g_autofree char *type = type_name(dietype_of(binary, &child));

		g_string_append_printf(name, "%s%s", separator, type);
		separator = ", ";
	}
	g_string_append_c(name, ')');
}

char *function_instance_described_name(struct binary *binary, Dwarf_Die *die, bool with_parameters)
{
	const char *symbol = die_linkage_name(die);
	const struct language *language = die_language(die);

	if (symbol && demangle_is_mangled(symbol))
		return demangle_name(symbol, with_parameters);
	if (!language->has_namespaces || !die_name(die))
		return g_strdup(die_name(die));

	g_autofree char *qualified = die_qualified_name(binary, die);
	GString *name = g_string_new(qualified);

	if (with_parameters)
		function_instance_append_parameters(binary, name, die);
	return g_string_free(name, false);
}

char *function_instance_name(struct function *function, struct scope *scope)
{
	if (!scope || scope == function->root)
		return function_name(function);
	return function_instance_described_name(function->binary, &scope->die, false);
}

/*
 * gcc gives a coroutine's `.actor` and `.destroy` its name, no linkage name, and one parameter.
 * LLVM puts the suffix in the linkage name, though up to version 14 only in the symbol.
 */
bool function_instance_resumes(struct function *function, struct scope *scope)
{
	if ((!scope || scope == function->root) && function->role == ROLE_RESUMED)
		return true;
	if (!scope || scope->kind != SCOPE_INLINED || !die_language(&scope->die)->has_coroutines)
		return false;

	const char *symbol = die_linkage_name(&scope->die);
	GArray *variables =
		symbol || !die_flag(&scope->die, DW_AT_artificial) ? NULL : scope_variables(scope);

	if (symbol)
		return demangle_role(symbol) == ROLE_RESUMED;
	return variables && variables->len &&
	       g_strcmp0(die_name(&g_array_index(variables, Dwarf_Die, 0)), "frame_ptr") == 0;
}

bool function_instance_continues(struct function *function, struct scope *scope)
{
	if (function_instance_resumes(function, scope))
		return true;
	if (!scope || scope == function->root)
		return function->role == ROLE_PART || function->role == ROLE_COLD;
	return scope->is_rejoined_part;
}
