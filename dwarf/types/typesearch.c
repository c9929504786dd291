#include "dwarf/types/typesearch.h"

#include "dwarf/base/failure.h"
#include "dwarf/types/btf.h"
#include "dwarf/types/dietype.h"

#include <string.h>

#define MAX_NESTING 16

struct hunt {
	struct binary *binary;
	const struct language *language; /* for partial units, which have none */
	const char *keyword;
	char *wanted; /* without spaces */
	char *stem; /* its last component, without template arguments */
	GHashTable *imported; /* the partial units that have been searched */
	const char *enumerator; /* if it is to find the enumeration that has this, by any name */

	Dwarf_Die best;
	unsigned rank; /* 0 until something is found */
	char *best_name, *rival_name;
};

static const struct language *language_of(const struct hunt *hunt, Dwarf_Die *die)
{
	return die_language(die) == &c_language ? hunt->language : die_language(die);
}

static char *without_spaces(const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);

	return g_strjoinv("", words);
}

static char *stem_of(const char *name)
{
	g_autofree char *head = g_strndup(name, strcspn(name, "<"));
	const char *last = g_strrstr(head, "::");

	return g_strdup(last ? last + 2 : head);
}

/* 2 for all of it, and 1 for the end of it. */
static unsigned fit(const char *full, const char *wanted)
{
	g_autofree char *name = without_spaces(full);

	if (g_str_equal(name, wanted + (g_str_has_prefix(wanted, "::") ? 2 : 0)))
		return 2;
	return g_str_has_suffix(name, wanted) &&
	       strchr(":/", name[strlen(name) - strlen(wanted) - 1]);
}

static bool has_keyword(int tag, const char *keyword)
{
	bool is_record = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;

	if (!keyword)
		return is_record || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
		       tag == DW_TAG_typedef || tag == DW_TAG_base_type;
	return g_str_equal(keyword, "enum")    ? tag == DW_TAG_enumeration_type
	       : g_str_equal(keyword, "union") ? tag == DW_TAG_union_type
					       : is_record;
}

/* Every unit has its own copy of a header's types. */
static bool is_same(struct hunt *hunt, Dwarf_Die *die, const char *name)
{
	return g_str_equal(name, hunt->best_name) &&
	       (language_of(hunt, die)->has_one_definition ||
		(die_number(die, DW_AT_decl_line) == die_number(&hunt->best, DW_AT_decl_line) &&
		 die_number(die, DW_AT_byte_size) == die_number(&hunt->best, DW_AT_byte_size)));
}

/* `A`, `ns::A` and `Colour::A` all name an enumerator of ns::Colour. The first one found counts. */
static void consider_enumeration(struct hunt *hunt, Dwarf_Die *die)
{
	if (hunt->rank || dwarf_tag(die) != DW_TAG_enumeration_type)
		return;
	die_for_each_child(child, die) {
		if (g_strcmp0(die_name(&child), hunt->stem) != 0)
			continue;

		g_autofree char *type =
			die_name(die) ? die_everyday_name(hunt->binary, die) : g_strdup("");
		const char *last = g_strrstr(type, "::");
		g_autofree char *scoped = g_strconcat(type, "::", hunt->stem, NULL);
		g_autofree char *unscoped = g_strdup_printf(
			"%.*s::%s", last ? (int)(last - type) : 0, type, hunt->stem);

		hunt->rank = fit(scoped, hunt->wanted) || fit(unscoped, hunt->wanted);
		hunt->best = *die;
	}
}

static void consider(struct hunt *hunt, Dwarf_Die *die)
{
	if (hunt->enumerator) {
		consider_enumeration(hunt, die);
		return;
	}

	const char *own = has_keyword(dwarf_tag(die), hunt->keyword) ? die_name(die) : NULL;

	if (!own || !strstr(own, hunt->stem) || dwarf_hasattr(die, DW_AT_declaration))
		return;

	const struct language *language = language_of(hunt, die);
	g_autofree char *name =
		language->has_namespaces ? die_everyday_name(hunt->binary, die) : g_strdup(own);
	g_autofree char *brief =
		language->shorten && strchr(own, '<') ? language->shorten(name) : g_strdup(name);
	unsigned rank = MAX(fit(name, hunt->wanted), fit(brief, hunt->wanted));

	/* In C a bare name is a typedef's before it is a struct's. */
	rank = rank ? 2 * rank + (dwarf_tag(die) == DW_TAG_typedef) : 0;
	if (rank > hunt->rank) {
		hunt->best = *die;
		hunt->rank = rank;
		g_free(hunt->best_name);
		hunt->best_name = g_steal_pointer(&name);
		g_clear_pointer(&hunt->rival_name, g_free);
	} else if (rank && rank == hunt->rank && !hunt->rival_name && !is_same(hunt, die, name)) {
		hunt->rival_name = g_steal_pointer(&name);
	}
}

static void search_below(struct hunt *hunt, Dwarf_Die *parent, unsigned depth)
{
	bool has_classes = language_of(hunt, parent)->has_class_scopes;
	Dwarf_Die unit;

	die_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		consider(hunt, &child);
		if (depth == MAX_NESTING)
			continue;
		if (tag == DW_TAG_namespace || tag == DW_TAG_lexical_block ||
		    (has_classes && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)))
			search_below(hunt, &child, depth + 1);
		else if (tag == DW_TAG_imported_unit && die_follow(&child, DW_AT_import, &unit) &&
			 g_hash_table_add(hunt->imported, unit.addr))
			search_below(hunt, &unit, depth + 1);
	}
}

static void search_near(struct hunt *hunt, Dwarf_Die *function)
{
	Dwarf_Die origin = die_origin(function), unit;

	search_below(hunt, &origin, 0);
	if (!hunt->rank && dwarf_diecu(&origin, &unit, NULL, NULL))
		search_below(hunt, &unit, 0);
}

/* The index knows only structs, classes and unions, so any other type takes a walk. */
static void search_everywhere(struct hunt *hunt)
{
	struct debuginfo *info = hunt->binary->debuginfo;
	g_autoptr(GArray) structs = index_types(debuginfo_index(info), hunt->stem);
	Dwarf_Die die;

	for (guint i = 0; i < structs->len; i++)
		if (debuginfo_die(info, g_array_index(structs, die_ref, i), &die))
			consider(hunt, &die);

	g_autoptr(GArray) units = hunt->rank ? NULL : index_units(debuginfo_index(info));

	for (guint i = 0; units && i < units->len && !(hunt->enumerator && hunt->rank); i++)
		if (debuginfo_die(info, g_array_index(units, die_ref, i), &die))
			search_below(hunt, &die, 0);
}

static struct type *named(enum type_kind kind, unsigned size, bool is_signed, const char *name)
{
	return type_intern((struct type){
		.kind = kind, .size = size, .is_signed = is_signed, .name = (char *)name });
}

/* C's own, which a binary describes only if it uses them, and then in words of its own. */
static struct type *keyword_type(const struct machine *machine, const char *name)
{
	static const char *const keywords[] = { "signed", "unsigned", "char", "short",
						"int",	  "long",     NULL };
	g_auto(GStrv) words = g_strsplit(name, " ", -1);
	unsigned size = sizeof(int32_t), longs = 0;

	if (g_str_equal(name, "void"))
		return named(TYPE_VOID, 0, false, name);
	if (g_str_equal(name, "_Bool") || g_str_equal(name, "bool"))
		return named(TYPE_BOOL, 1, false, name);
	if (g_str_equal(name, "float") || g_str_equal(name, "double"))
		return named(TYPE_FLOAT, *name == 'f' ? sizeof(float) : sizeof(double), false,
			     name);
	for (char **word = words; *word; word++) {
		if (!g_strv_contains(keywords, *word))
			return NULL;
		size = g_str_equal(*word, "char")    ? 1
		       : g_str_equal(*word, "short") ? 2
		       : g_str_equal(*word, "long")  ? (longs++ ? 8 : machine->word_size)
						     : size;
	}
	return named(TYPE_INTEGER, size, !strstr(name, "unsigned"), name);
}

/* `u32`, `s32`, `i32`, `uint32_t` and the like. */
static struct type *sized_type(const char *name)
{
	if (!g_regex_match_simple("^([usi](8|16|32|64)|u?int(8|16|32|64)(_t)?)$", name, G_REGEX_RAW,
				  0))
		return NULL;
	return named(TYPE_INTEGER, g_ascii_strtoull(strpbrk(name, G_CSET_DIGITS), NULL, 10) / 8,
		     *name != 'u', name);
}

/* What a walk of all the DWARF has found, since a pattern asks the same at each of its sites. */
static void *answers_new(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* `whole` has the keyword and the name. Sets the error only if that is ambiguous. */
static struct type *described_type(struct hunt *hunt, Dwarf_Die *function, const char *whole,
				   GError **error)
{
	GHashTable *answers =
		binary_part(hunt->binary, answers_new, (GDestroyNotify)g_hash_table_unref);

	if (function)
		search_near(hunt, function);

	bool is_near = hunt->rank;

	if (!is_near && g_hash_table_contains(answers, whole))
		return g_hash_table_lookup(answers, whole);
	if (!is_near)
		search_everywhere(hunt);

	g_autofree char *best = hunt->best_name;
	g_autofree char *rival = hunt->rival_name;
	struct type *type = best && !rival ? dietype_at(hunt->binary, &hunt->best, function) : NULL;

	if (g_strcmp0(best, rival ?: "") == 0)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "several source files have a type '%s' of their own", whole);
	else if (rival)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "the type '%s' may be %s or %s", whole,
			    best, rival);
	else if (!is_near)
		g_hash_table_insert(answers, g_strdup(whole), type);
	return type;
}

struct type *typesearch_find(struct binary *binary, Dwarf_Die *function, const char *keyword,
			     const char *name, GError **error)
{
	g_autofree char *whole = g_strconcat(keyword ?: "", keyword ? " " : "", name, NULL);
	g_autofree char *wanted = without_spaces(name);
	g_autofree char *stem = stem_of(wanted);
	g_autoptr(GHashTable) imported = g_hash_table_new(NULL, NULL);
	g_autoptr(GError) ambiguity = NULL;
	struct hunt hunt = { binary,  function ? die_language(function) : &c_language,
			     keyword, wanted,
			     stem,    .imported = imported };
	bool is_c = hunt.language->has_type_keywords;
	struct type *type = keyword ? NULL : sized_type(name);

	if (!type && !keyword && is_c && *name)
		type = keyword_type(binary->machine, name);
	if (!type && *stem && binary->path && binary_debuginfo(binary, NULL))
		type = described_type(&hunt, function, whole, &ambiguity);
	else if (!type && *stem && binary->btf_path)
		type = btf_type_named(binary, keyword, name);
	if (!type && !ambiguity && !keyword && *name)
		type = keyword_type(binary->machine, name);
	if (ambiguity)
		g_propagate_error(error, g_steal_pointer(&ambiguity));
	else if (!type)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "the debug info has no type '%s'",
			    whole);
	return type;
}

/* A walk of all the DWARF takes long, so a misspelt variable is spared it. */
static bool looks_like_constant(const char *name)
{
	return g_ascii_isupper(name[strspn(name, "k_")]);
}

struct type *typesearch_enumerator(struct binary *binary, Dwarf_Die *function, const char *name,
				   uint64_t *number)
{
	g_autofree char *stem = stem_of(name);
	g_autofree char *key = g_strconcat("enumerator ", name, NULL);
	g_autoptr(GHashTable) imported = g_hash_table_new(NULL, NULL);
	GHashTable *answers = binary_part(binary, answers_new, (GDestroyNotify)g_hash_table_unref);
	struct hunt hunt = { binary,
			     function ? die_language(function) : &c_language,
			     .wanted = (char *)name,
			     .stem = stem,
			     .imported = imported,
			     .enumerator = name };

	if (function)
		search_near(&hunt, function);

	struct type *type = hunt.rank ? dietype_at(binary, &hunt.best, function) : NULL;

	if (!type && !g_hash_table_lookup_extended(answers, key, NULL, (void **)&type)) {
		if (binary->btf_path)
			type = btf_enumeration_with(binary, name);
		else if (looks_like_constant(stem) && binary_debuginfo(binary, NULL))
			search_everywhere(&hunt);
		if (hunt.rank)
			type = dietype_at(binary, &hunt.best, function);
		g_hash_table_insert(answers, g_steal_pointer(&key), type);
	}

	const struct enumerator *found = type ? type_enumerator_named(type, stem) : NULL;

	*number = found ? found->number : 0;
	return found ? type : NULL;
}
