#include "tests/support/fake_site.h"

#include "probe/base/naming.h"
#include "probe/spec/parser.h"
#include "probe/trace/engine.h"
#include "probe/trace/fetcher.h"
#include "tests/support/interpreter.h"
#include "tracefs/fetch.h"

#include <string.h>

enum {
	MAP_GLOBALS,
	MAP_SCRATCH,
	MAP_RING,
	MAP_COUNT
};

static int no_pager(void)
{
	return PAGER_NONE;
}

struct fake_site *fake_site_new(const struct machine *machine, bool can_sleep)
{
	struct fake_site *site = g_new0(struct fake_site, 1);
	struct resolved_site resolved = { .place = &site->place,
					  .where = { &site->binary, FAKE_LINKED_SITE, false } };

	site->file.header.e_type = ET_DYN;
	site->binary =
		(struct binary){ .kind = BINARY_USER, .machine = machine, .file = &site->file };
	site->place.def = definition_parse("p:group/name /file:0x1260", NULL);
	site->environment = (struct environment){ .kernel = machine,
						  .can_sleep = can_sleep,
						  .keeps_to_tasks = true,
						  .globals = MAP_GLOBALS,
						  .scratch = MAP_SCRATCH,
						  .ring = MAP_RING,
						  .pager_offset = no_pager };
	site->by_bpf = engine_new_bpf_reader(&resolved, 0, &site->environment);
	site->by_tracefs = fetcher_new(&resolved.where, &site->place, 0, false);
	site->data = g_byte_array_new();
	return site;
}

void fake_site_free(struct fake_site *site)
{
	read_free_reader(site->by_bpf);
	read_free_reader(site->by_tracefs);
	definition_free(site->place.def);
	g_byte_array_unref(site->data);
	g_free(site->form);
	g_free(site);
}

static struct record record_of(const struct fake_site *site, const struct fake_hit *hit)
{
	return (struct record){ .cpu = hit->cpu,
				.pid = hit->tid,
				.tgid = hit->tgid,
				.thread = hit->tid,
				.process = hit->tgid,
				.comm = hit->comm,
				.data = site->data->data,
				.size = site->data->len };
}

struct record fake_site_run_bpf(struct fake_site *site, const struct fake_hit *hit,
				const struct decoder *condition)
{
	struct environment *environment = &site->environment;
	g_autoptr(GPtrArray) patterns = environment->patterns = g_ptr_array_new();

	if (condition)
		filter_collect_patterns(condition, patterns);
	environment->capacity = reads_capacity(site->by_bpf);

	g_autofree struct globals *globals =
		g_malloc0(sizeof(*globals) + filter_table_words(patterns) * sizeof(uint64_t));
	g_autofree struct scratch *scratch = g_malloc(program_scratch_size(environment));
	void *maps[MAP_COUNT] = { [MAP_GLOBALS] = globals, [MAP_SCRATCH] = scratch };
	g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct program_site));
	g_auto(assembler) code = assembler_new();

	/* What an earlier hit has left. */
	memset(scratch, '!', program_scratch_size(environment));
	scratch->is_busy = 0;
	filter_fill_tables(patterns, globals->words);
	g_array_append_vals(sites,
			    &((struct program_site){ .reader = site->by_bpf,
						     .condition = condition,
						     .notes = NOTE_NO_NOTES }),
			    1);
	program_emit(&code, environment, sites);
	g_byte_array_set_size(site->data, 0);
	interpreter_run(&(struct interpreter){ hit, maps, site->data }, &code);
	g_assert_cmpuint(globals->lost, ==, 0);
	g_assert_cmpuint(scratch->is_busy, ==, 0);
	return record_of(site, hit);
}

/* A load that fails on the way ends the fetch. The elements of an array fail one by one. */
static void fetch_into(const struct fake_hit *hit, const struct fetch *fetch,
		       struct fetch_type type, uint8_t *field)
{
	uint64_t number = fetch->source == FETCH_FROM_REGISTER
				  ? fake_hit_register(hit, fetch->text + 1)
				  : fetch->number;

	g_assert_true(fetch->source == FETCH_FROM_REGISTER || fetch->source == FETCH_FROM_CONSTANT);
	if (!fetch->load_count) {
		memcpy(field, &number, type.size);
		return;
	}
	for (unsigned i = 0; i + 1 < fetch->load_count; i++)
		if (!fake_hit_read(hit, number + fetch->loads[i].offset, &number, sizeof(number)))
			return;
	number += fetch->loads[fetch->load_count - 1].offset;
	for (size_t at = 0; at < (size_t)type.size * MAX(type.count, 1); at += type.size)
		fake_hit_read(hit, number + at, field + at, type.size);
}

static struct layout_field add_field(GByteArray *data, unsigned size)
{
	struct layout_field field = { .offset = data->len, .size = size };

	g_byte_array_set_size(data, data->len + size);
	memset(data->data + field.offset, 0, size);
	return field;
}

struct record fake_site_run_tracefs(struct fake_site *site, const struct fake_hit *hit)
{
	struct fetcher *fetcher = (struct fetcher *)site->by_tracefs;
	const struct event_def *def = fetcher->leaves.def;
	uint64_t address = fake_hit_register(hit, hit->machine->kernel_registers.program_counter);

	g_free(site->form);
	fetcher->form = site->form =
		g_malloc0(sizeof(*site->form) + def->args->len * sizeof(site->form->args[0]));
	g_byte_array_set_size(site->data, 0);
	site->form->address = add_field(site->data, sizeof(address));
	memcpy(site->data->data, &address, sizeof(address));
	for (guint i = FETCHER_ARG_COMM + 1; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];
		struct fetch_type type;
		struct fetch fetch;

		g_assert_true(fetch_type_of(arg, &type, NULL));
		g_assert_true(fetch_parse(def, arg->fetch, &fetch, NULL));
		site->form->args[i] = add_field(site->data, type.size * MAX(type.count, 1));
		fetch_into(hit, &fetch, type, site->data->data + site->form->args[i].offset);
	}
	return record_of(site, hit);
}

void fake_site_add_field(GPtrArray *fields, const char *name, struct value *value)
{
	g_ptr_array_add(fields, g_memdup2(&(struct field){ g_strdup(name), .value = value },
					  sizeof(struct field)));
}

static void ignore(void *context G_GNUC_UNUSED, size_t start G_GNUC_UNUSED,
		   const GError *why_not G_GNUC_UNUSED)
{
}

struct decoder *fake_site_condition(struct fake_site *site, struct reader *reader,
				    const GPtrArray *fields, const char *text)
{
	g_autoptr(expression) parsed = parser_parse(text, PLACE_OPTION, NULL, NULL);
	g_autoptr(GHashTable) names = naming_set();
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct surroundings surroundings = { fields, names, .note = ignore };
	struct typing_place place = { &(struct site){ .binary = &site->binary }, NULL,
				      &surroundings, warnings, .has_decoder = true };
	struct typed_condition typed = { 0 };
	g_autoptr(GError) error = NULL;
	bool is_typed = parsed && typing_add_condition(&place, parsed, &typed, &error);
	g_autoptr(value) whole = typed.whole;

	g_clear_pointer(&typed.general, value_unref);
	return is_typed ? decoder_of_condition(&(struct decoding){ reader, .is_hidden = true },
					       whole, NULL)
			: NULL;
}

enum outcome fake_site_judge(struct fake_site *site, const struct fake_hit *hit,
			     const struct decoder *condition, uint64_t *truth)
{
	g_autofree struct reading *readings = g_new(struct reading, site->by_bpf->reads->len);
	struct record record = fake_site_run_bpf(site, hit, NULL);

	g_assert_true(site->by_bpf->unpack(site->by_bpf, &record, readings));
	return decoder_evaluate(condition, &(struct decoder_source){ .readings = readings }, truth);
}
