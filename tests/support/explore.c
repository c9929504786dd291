#include "tests/support/explore.h"

#include "dwarf/code/epilogue.h"
#include "dwarf/lookup/frames.h"
#include "dwarf/lookup/unit_line.h"
#include "dwarf/sites/listing.h"
#include "dwarf/sites/point.h"
#include "dwarf/vars/sdt.h"
#include "dwarf/vars/variable.h"
#include "probe/plan/lower.h"

#include <string.h>

/* More of the same would only slow the search. */
#define MAX_EACH 8

struct binary *explore_open(GBytes *image)
{
	size_t size;
	void *data = g_bytes_unref_to_data(image, &size);
	struct elffile *file = elffile_from_memory(data, size, "/nonexistent/input", NULL);

	return file ? binary_new(BINARY_USER, file, file->path, &(struct search){ 0 }, NULL) : NULL;
}

static void prettify(const struct machine *machine, const struct value *value, unsigned *budget);

static void prettify_leaves(const struct machine *machine, const struct pretty *shown,
			    unsigned *budget)
{
	if (shown->kind == PRETTY_VALUE)
		prettify(machine, shown->value, budget);
	for (guint i = 0; i < shown->parts->len; i++)
		prettify_leaves(machine, shown->parts->pdata[i], budget);
}

static void prettify(const struct machine *machine, const struct value *value, unsigned *budget)
{
	if (!*budget)
		return;
	(*budget)--;

	g_autoptr(value) object = language_is_reference(value->type)
					  ? access_element(machine, value, 0)
					  : value_ref(value);
	g_autoptr(value) length = language_length(machine, object);
	g_autoptr(pretty) shown = language_prettify(machine, object, 0);

	g_assert_true(!length || length->type);
	if (shown)
		prettify_leaves(machine, shown, budget);
}

static void lower_all(const struct site *site, const GPtrArray *variables)
{
	const struct lowering where = { site->binary, site->address, site->role == SITE_RETURN };

	for (guint i = 0; variables && i < variables->len; i++) {
		const struct variable *variable = variables->pdata[i];
		g_autoptr(GError) refusal = NULL;
		struct lowered lowered;

		g_free(type_name(variable->value->type));
		prettify(site->binary->machine, variable->value, &(unsigned){ MAX_EACH });
		lower_any_part(&where, variable->value, NULL);
		if (!lower_value(&where, variable->value, NULL, &lowered, &refusal)) {
			g_assert_nonnull(refusal);
			continue;
		}
		g_assert_null(strpbrk(lowered.fetch, " \n"));
		g_free(lowered.fetch);
		g_free(lowered.type);
	}
}

void explore_variables(const struct site *site)
{
	g_autoptr(GPtrArray) variables = variable_list(site, true, NULL);

	lower_all(site, variables);
}

void explore_markers(struct binary *binary)
{
	g_autoptr(GArray) markers = sdt_notes_read(binary);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < MIN(markers->len, MAX_EACH); i++) {
		const struct marker *marker = &g_array_index(markers, struct marker, i);
		const struct site bare = { .binary = binary,
					   .address = marker->address,
					   .pc = marker->address };
		struct site *site = sdt_site(binary, marker, notes, NULL);
		g_autoptr(GPtrArray) arguments = sdt_arguments(site ?: &bare, marker);

		lower_all(site ?: &bare, arguments);
		if (site)
			site_free(site);
	}
}

/* A stack may lead into any file that any user runs. The code stands in for the stack's bytes. */
static void explore_frame(struct binary *binary, uint64_t address)
{
	struct stack_copy copies[2] = { { .memory = binary_bytes_at(binary, address) } };
	struct unwinder state = { .known = UINT64_MAX, .copies = copies };
	unsigned line;

	g_assert_cmpuint(frames_at(binary, address)->count, >, 0);
	unit_line_at(binary, address, &line);
	if (unwinder_is_signal_return(binary, address))
		unwinder_leave_signal(&state, binary->machine);
	epilogue_unwind(&state, binary, address);
	unwinder_step(&state, binary, address);
}

static void explore_sites(const GPtrArray *sites)
{
	for (guint i = 0; sites && i < MIN(sites->len, MAX_EACH); i++) {
		struct site_description description;

		site_describe(sites->pdata[i], &description);
		g_free(description.function);
		g_free(site_label(sites->pdata[i]));
		explore_variables(sites->pdata[i]);
		explore_frame(((struct site *)sites->pdata[i])->binary,
			      ((struct site *)sites->pdata[i])->address);
	}
}

static void explore_lines(const struct instances *found)
{
	g_autoptr(GPtrArray) listings = listing_of_functions(found, NULL);

	for (guint i = 0; listings && i < MIN(listings->len, MAX_EACH); i++) {
		g_autoptr(GArray) lines = listing_lines(listings->pdata[i], 0, UINT_MAX);
		g_autoptr(GPtrArray) sites = site_array();

		for (guint j = 0; j < MIN(lines->len, MAX_EACH); j++)
			listing_add_sites(listings->pdata[i], g_array_index(lines, unsigned, j),
					  sites, NULL);
		explore_sites(sites);
	}
}

void explore_functions(struct binary *binary)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_auto(instances) found = { 0 };

	if (!instances_find(binary, &(struct instances_query){ .name = "*" }, &found, notes, NULL))
		return;
	for (enum point_kind kind = POINT_ENTRY; kind <= POINT_OFFSET; kind++) {
		g_autoptr(GError) refusal = NULL;
		g_autoptr(GPtrArray) sites = point_in_functions(
			&found, kind, kind == POINT_OFFSET ? 4 : 0,
			(struct return_options){ .is_traced = true }, true, notes, &refusal);

		explore_sites(sites);
	}
	explore_lines(&found);
}
