#include "dwarf/lookup/pattern.h"

#include "dwarf/lookup/function_instance.h"

#include <fnmatch.h>
#include <string.h>

struct pattern pattern_of(struct binary *binary, const char *text, bool is_glob)
{
	struct name *name = is_glob ? NULL : name_parse(text);
	/* `read_write.c` is tried as a function too, and most symbols hold its last component. */
	bool is_dotted = strchr(text, '.') && !strpbrk(text, ":<([");

	return (struct pattern){ binary, text, name,
				 name && !is_dotted ? g_strdup(name_needle(name))
						    : name_longest_word(text, is_glob) };
}

void pattern_clear(struct pattern *pattern)
{
	name_free(pattern->name);
	g_free(pattern->needle);
}

static bool text_matches(const struct pattern *pattern, const char *full)
{
	return pattern->name ? strcmp(pattern->text, full) == 0 || name_matches(pattern->name, full)
			     : name_glob_matches(pattern->text, full);
}

/* Rust's older symbols lack the generic arguments, and compilers spell C++'s in their own way. */
static bool matches_as_described(const struct pattern *pattern, Dwarf_Die *die, const char *full)
{
	const char *own = die_name(die);
	const char *arguments = own ? strchr(own, '<') : NULL;

	if (!arguments || !strchr(pattern->text, '<'))
		return false;

	g_autofree char *qualified = die_qualified_name(pattern->binary, die);
	g_autofree char *generic = g_strconcat(full, arguments, NULL);

	return text_matches(pattern, qualified) || text_matches(pattern, generic);
}

static bool matches_everyday_name(const struct pattern *pattern, Dwarf_Die *die, const char *full)
{
	g_autofree char *outermost = g_strndup(pattern->text, strcspn(pattern->text, ":<"));

	/* Finding a DIE's parents is slow, so only for names that have the right namespace. */
	if (!strstr(pattern->text, "::") || !strstr(full, outermost) || !die_name(die))
		return false;

	g_autofree char *everyday = die_everyday_name(pattern->binary, die);
	const char *own = g_strrstr(full, die_name(die));
	g_autofree char *whole =
		g_strconcat(everyday, own ? own + strlen(die_name(die)) : "", NULL);

	return text_matches(pattern, whole);
}

/* Symbols spell out what a typedef such as size_t stands for. */
static bool matches_as_declared(const struct pattern *pattern, Dwarf_Die *die)
{
	g_autofree char *plain = function_instance_described_name(pattern->binary, die, false);
	g_autoptr(GString) declared = g_string_new(plain);

	function_instance_append_parameters(pattern->binary, declared, die);
	/* Those names have no `const`, so only numbers are certain to be the same. */
	return !strpbrk(strrchr(declared->str, '('), "*&") && text_matches(pattern, declared->str);
}

bool pattern_may_match_linkage(const struct pattern *pattern, const char *symbol)
{
	return pattern->name || !symbol || !demangle_is_mangled(symbol) ||
	       strstr(symbol, pattern->needle);
}

char *pattern_match_die(const struct pattern *pattern, Dwarf_Die *die)
{
	if (!pattern_may_match_linkage(pattern, die_linkage_name(die)))
		return NULL;

	bool with_parameters = pattern->name && name_has_parameters(pattern->name);
	g_autofree char *full =
		function_instance_described_name(pattern->binary, die, with_parameters);

	if (!full || !(text_matches(pattern, full) || matches_as_described(pattern, die, full) ||
		       matches_everyday_name(pattern, die, full) ||
		       (with_parameters && matches_as_declared(pattern, die)) ||
		       g_strcmp0(die_linkage_name(die), pattern->text) == 0))
		return NULL;
	return with_parameters ? function_instance_described_name(pattern->binary, die, false)
			       : g_steal_pointer(&full);
}

/* A plain name stands for itself, where a mangled or dotted one can be written in several ways. */
bool pattern_may_match_symbol(const struct pattern *pattern, const char *symbol)
{
	return !pattern->name || demangle_is_mangled(symbol) || strchr(symbol, '.') ||
	       strcmp(symbol, pattern->text) == 0;
}

char *pattern_match_symbol(const struct pattern *pattern, const char *symbol)
{
	enum symbol_role role;
	g_autofree char *stem = demangle_stem(symbol, &role);

	if (role == ROLE_STUB || role == ROLE_COLD)
		return NULL;

	g_autofree char *full =
		demangle_name(stem, pattern->name && name_has_parameters(pattern->name));
	bool is_raw_match =
		pattern->name ? strcmp(stem, pattern->text) == 0
			      : pattern->text[0] == '_' && fnmatch(pattern->text, stem, 0) == 0;

	return is_raw_match || text_matches(pattern, full) ? demangle_name(stem, false) : NULL;
}

bool pattern_matches_file(const char *typed, const struct source_file *file)
{
	g_autofree char *clean =
		strstr(typed, "/.") || strstr(typed, "//") ? linetab_clean_path(typed) : NULL;

	typed = clean ?: typed;
	while (g_str_has_prefix(typed, "./") || g_str_has_prefix(typed, "../"))
		typed = strchr(typed, '/') + 1;
	for (const char *at = file ? file->path : NULL; at;
	     at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL)
		if (strcmp(typed, at) == 0 ||
		    (name_is_glob(typed) && fnmatch(typed, at, FNM_PATHNAME) == 0))
			return true;
	return false;
}
