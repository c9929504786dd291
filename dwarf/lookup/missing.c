#include "dwarf/lookup/missing.h"

#include "dwarf/base/closest.h"
#include "dwarf/binary/debuginfo.h"
#include "dwarf/binary/linkage.h"
#include "dwarf/names/demangle.h"
#include "dwarf/names/name.h"

#include <string.h>

#define MAX_NAMESAKES 6

static bool explain_import(struct binary *binary, const struct symbol *symbol, const char *name,
			   GError **error)
{
	g_autofree char *library =
		binary->kind == BINARY_USER ? linkage_provider(binary, symbol->name) : NULL;

	g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
		    "'%s' has no code in %s, which imports it from %s", name, binary->path,
		    library ?: "another file");
	if (library)
		failure_hint(error, "probe it there: -x %s", library);
	return false;
}

/* Functions with the right last name, in another class or with other parameters. */
static void hint_namesakes(const GPtrArray *namesakes, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = 0; i < namesakes->len; i++)
		g_string_append_printf(list, "\n  %s", (char *)namesakes->pdata[i]);
	failure_hint(error, "did you mean one of these?%s", list->str);
}

static void hint_closest(struct binary *binary, const char *key, GError **error)
{
	struct closest *closest = closest_new(key);
	struct debuginfo *info = binary_debuginfo(binary, NULL);
	struct index_keys place = { 0 };
	size_t count;
	const struct symbol *all = symtab_all(binary_symtab(binary), &count);

	for (const char *other; info && (other = index_next_key(debuginfo_index(info), &place));)
		closest_offer(closest, other);
	for (size_t i = 0; i < count; i++) {
		symtab_prefetch_name(all, count, i);
		if (all[i].kind > SYMBOL_IFUNC)
			continue;
		if (info || !demangle_is_mangled(all[i].name)) {
			closest_offer(closest, all[i].name);
			continue;
		}

		g_autofree char *readable = demangle_name(all[i].name, false);
		g_autoptr(name) parsed = name_parse(readable);

		closest_offer(closest, name_key(parsed));
	}
	closest_hint(closest, error);
}

/* Of a qualified name, only the functions that its class or package has resemble it. */
static void hint_closest_within(struct binary *binary, const char *scope, const char *key,
				GError **error)
{
	struct closest *closest = closest_new_within(scope, key);
	g_autofree char *word = name_longest_word(scope, false);
	g_autoptr(GPtrArray) candidates = symtab_containing(binary_symtab(binary), word);

	for (guint i = 0; i < candidates->len; i++) {
		const struct symbol *symbol = candidates->pdata[i];

		if (symbol->kind > SYMBOL_IFUNC || demangle_role(symbol->name) != ROLE_FUNCTION ||
		    !(demangle_is_mangled(symbol->name) || strchr(symbol->name, '.')))
			continue;

		g_autofree char *readable = demangle_name(symbol->name, false);
		g_autoptr(name) parsed = name_parse(readable);
		g_autofree char *text = g_strconcat(scope, name_key(parsed), NULL);
		g_autoptr(name) suggested = name_parse(text);

		if (name_matches(suggested, readable))
			closest_offer(closest, name_key(parsed));
	}
	closest_hint(closest, error);
}

static char *namesake(const struct symbol *symbol, const struct name *last)
{
	if (symbol->version && strcmp(symbol->name, name_key(last)) == 0)
		return g_strconcat(symbol->name, "\\@", symbol->version, NULL);

	g_autofree char *readable = demangle_name(symbol->name, true);

	return demangle_role(symbol->name) == ROLE_FUNCTION && name_matches(last, readable)
		       ? g_steal_pointer(&readable)
		       : NULL;
}

bool missing_function(struct binary *binary, const char *name, GError **error)
{
	g_autofree char *unversioned = g_strndup(name, strcspn(name, "@"));
	g_autoptr(name) typed = name_parse(unversioned);
	g_autoptr(name) last = name_parse(name_key(typed));
	g_autoptr(GPtrArray) namesakes = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *scope = g_strndup(name, name_glob_last(name) - name);
	g_autoptr(GError) no_dwarf = NULL;
	g_autoptr(GPtrArray) candidates =
		symtab_containing(binary_symtab(binary), name_needle(last));

	for (guint i = 0; i < candidates->len && namesakes->len < MAX_NAMESAKES; i++) {
		const struct symbol *symbol = candidates->pdata[i];
		char *other = namesake(symbol, last);

		if (other && symbol->kind == SYMBOL_IMPORTED &&
		    (name_matches(typed, other) || strcmp(symbol->name, unversioned) == 0)) {
			g_free(other);
			return explain_import(binary, symbol, name, error);
		}
		if (other && symbol->kind == SYMBOL_DATA && strcmp(symbol->name, name) == 0) {
			g_free(other);
			return fail_as(FAILURE_NOT_FOUND, error,
				       "'%s' is a variable in %s, not a function", name,
				       binary->path);
		}
		if (other && symbol->kind <= SYMBOL_IFUNC &&
		    !g_ptr_array_find_with_equal_func(namesakes, other, g_str_equal, NULL))
			g_ptr_array_add(namesakes, other);
		else
			g_free(other);
	}
	g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "function '%s' was not found in %s", name,
		    binary->path);
	if (namesakes->len)
		hint_namesakes(namesakes, error);
	else if (*scope)
		hint_closest_within(binary, scope, name_key(typed), error);
	else if (!name_is_glob(name))
		hint_closest(binary, name_key(typed), error);
	if (!binary_debuginfo(binary, &no_dwarf))
		failure_hint(error, "it may be stripped or inlined, and %s", no_dwarf->message);
	else if (binary_debuginfo_gap(binary))
		failure_hint(error, "%s", binary_debuginfo_gap(binary));
	binary_hint_go_table(binary, error);
	return false;
}
