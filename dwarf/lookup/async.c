#include "dwarf/lookup/async.h"

#include "dwarf/lookup/function_instance.h"

#include <string.h>

bool async_is_poll(Dwarf_Die *die)
{
	return g_strcmp0(die_name(die), ASYNC_POLL_NAME) == 0;
}

/* The older mangling ends it in `::{{closure}}`, and the newer in `::{closure#0}`. */
char *async_function_name(const char *symbol)
{
	g_autofree char *name = demangle_name(symbol, false);
	const char *last = g_strrstr(name, "::{");

	return last ? g_strndup(name, last - name) : NULL;
}

void async_choose_entries(GPtrArray *copies)
{
	g_autoptr(GHashTable) polled = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) called = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];

		if (copy->is_poll || !function_instance_is_inlined(copy))
			g_hash_table_add(copy->is_poll ? polled : called, copy->name);
	}
	for (guint i = 0; i < copies->len; i++) {
		struct function_instance *copy = copies->pdata[i];

		if (g_hash_table_contains(polled, copy->name))
			copy->continues =
				copy->is_poll == g_hash_table_contains(called, copy->name);
	}
}
