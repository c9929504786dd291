#include "dwarf/vars/variable_array.h"

static void free_variable(void *data)
{
	struct variable *variable = data;

	g_free(variable->name);
	g_clear_pointer(&variable->value, value_unref);
	g_free(variable);
}

GPtrArray *variable_array(void)
{
	return g_ptr_array_new_with_free_func(free_variable);
}

struct variable *variable_add(GPtrArray *variables, const char *name, struct value *value,
			      bool is_parameter)
{
	struct variable *variable = g_new0(struct variable, 1);

	variable->name = g_strdup(name);
	variable->value = value;
	variable->is_parameter = is_parameter;
	g_ptr_array_add(variables, variable);
	return variable;
}
