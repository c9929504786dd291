/* -F. */
#include "dwarf/base/keysort.h"
#include "dwarf/names/typelist.h"
#include "dwarf/vars/sdt.h"
#include "probe/base/json.h"
#include "probe/cli/commands.h"
#include "probe/spec/filter.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_FILTER "!_*"

struct entry {
	const char *name; /* first, for keysort_texts() */
	const char *symbol;
	uint64_t address;
};

struct catalogue {
	GArray *entries;
	GStringChunk *names;
	bool filter_has_brackets;
};

/*
 * Rust's v0 mangling, the default in rustc 1.97, spells a method `<shop::Cart>::add`. People look
 * for it under `shop::*`, as the legacy mangling had it. NULL for any other name.
 */
static char *without_type_brackets(const char *name)
{
	if (*name != '<')
		return NULL;

	const char *end = typelist_skip_brackets(name);

	if (!g_str_has_prefix(end, "::") || g_strstr_len(name, end - name, " as "))
		return NULL;
	return g_strdup_printf("%.*s%s", (int)(end - name - 2), name + 1, end);
}

static void add_entry(struct catalogue *catalogue, const struct filter *filter, struct entry entry,
		      bool function_instance_name)
{
	g_autofree char *path =
		catalogue->filter_has_brackets ? NULL : without_type_brackets(entry.name);

	if (!filter_matches(filter, path ?: entry.name))
		return;
	if (function_instance_name)
		entry.name = g_string_chunk_insert(catalogue->names, entry.name);
	g_array_append_val(catalogue->entries, entry);
}

static void add_functions(struct catalogue *catalogue, struct binary *binary,
			  const struct filter *filter, bool demangle)
{
	size_t count;
	const struct symbol *all = symtab_all(binary_symtab(binary), &count);
	/* The kernel frees these after boot. */
	const struct section *init = binary->kind == BINARY_KERNEL && binary->file
					     ? elffile_section(binary->file, ".init.text")
					     : NULL;

	for (size_t i = 0; i < count; i++) {
		symtab_prefetch_name(all, count, i);
		if (all[i].kind > SYMBOL_IFUNC ||
		    (init && all[i].address - init->header.sh_addr < init->header.sh_size))
			continue;

		g_autofree char *readable = demangle && demangle_is_mangled(all[i].name)
						    ? demangle_name(all[i].name, false)
						    : NULL;

		add_entry(catalogue, filter,
			  (struct entry){ readable ?: all[i].name, all[i].name, all[i].address },
			  readable);
	}
}

static void add_markers(struct catalogue *catalogue, struct binary *binary,
			const struct filter *filter)
{
	g_autoptr(GArray) markers = sdt_notes_read(binary);

	for (guint i = 0; i < markers->len; i++) {
		const struct marker *marker = &g_array_index(markers, struct marker, i);
		g_autofree char *name =
			g_strdup_printf("%%sdt_%s:%s", marker->provider, marker->name);

		add_entry(catalogue, filter, (struct entry){ name, marker->name, marker->address },
			  true);
	}
}

/* By name, and then by address. */
static struct keyed *sort_entries(const GArray *entries)
{
	struct keyed *sorted = g_new(struct keyed, entries->len);

	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);

		sorted[i] = (struct keyed){ entry->address, entry };
	}
	keysort_numbers(sorted, entries->len);
	keysort_texts(sorted, entries->len);
	return sorted;
}

/* A symbol is in both tables, a marker at several sites; but overloads each get their line. */
static void print_entries(const GArray *entries, bool are_markers, bool as_json)
{
	json_object *functions = NULL;
	json_object *document = as_json ? json_document("functions", &functions) : NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree struct keyed *sorted = sort_entries(entries);

	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = sorted[i].item;
		const struct entry *previous = i ? sorted[i - 1].item : NULL;

		keysort_prefetch_text(sorted, entries->len, i);
		if (previous &&
		    (entry->address == previous->address || (are_markers && !as_json)) &&
		    strcmp(entry->name, previous->name) == 0)
			continue;
		if (!as_json) {
			report_escape(text, entry->name, strlen(entry->name));
			g_string_append_c(text, '\n');
			continue;
		}

		json_object *object = json_append_object(functions);

		json_add_text(object, "name", entry->name);
		json_add_text(object, "symbol", entry->symbol);
		json_add_hex(object, "address", entry->address);
	}
	if (as_json)
		json_print(document);
	else
		fwrite(text->str, 1, text->len, stdout);
}

int cmd_functions(const struct options *options, struct targets *targets, GError **error)
{
	const struct request *request = options_request(options, 0);
	const char *text = request->text ?: options->filter ?: DEFAULT_FILTER;
	g_autoptr(filter) filter = filter_parse(strcmp(text, "%") == 0 ? "%*" : text, error);
	struct target *target = filter ? target_first(targets, request, error) : NULL;

	if (!target)
		return EXIT_FAILURE;

	struct binary *binary = target->binary;
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
	g_autoptr(GStringChunk) names = g_string_chunk_new(BUFSIZ);
	struct catalogue catalogue = { entries, names, strpbrk(text, "<>") };

	if (text[0] == '%')
		add_markers(&catalogue, binary, filter);
	else
		add_functions(&catalogue, binary, filter,
			      binary->kind == BINARY_USER ? options->demangle
							  : options->demangle_kernel);
	print_entries(entries, text[0] == '%', options->json);

	g_autoptr(GError) no_dwarf = NULL;

	if (!entries->len && text[0] != '%' && binary->kind == BINARY_USER &&
	    !elffile_section(binary->file, ".symtab") && !binary_debuginfo(binary, &no_dwarf))
		report_warning("no function matches, but the file is stripped\n%s",
			       no_dwarf->message);
	return EXIT_SUCCESS;
}
