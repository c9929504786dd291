#include "probe/trace/tables.h"

#include "probe/base/report.h"
#include "probe/bpf/cpu_clock.h"
#include "probe/bpf/loader.h"
#include "probe/bpf/vectors.h"
#include "probe/bpf/verdicts.h"
#include "probe/handler/claims.h"
#include "probe/handler/program.h"
#include "probe/handler/spans.h"
#include "probe/handler/stack_walk.h"
#include "probe/handler/tickets.h"

#include <sys/mman.h>
#include <unistd.h>

#define SMALL_RING (1U << 20)
#define LARGE_RING (4U << 20)
#define STACK_RING (32U << 20)

static void for_each_descriptor(struct tables *tables, void (*visit)(int *fd))
{
	struct environment *maps = &tables->environment;
	int *const all[] = { &maps->globals,	 &maps->scratch,    &maps->ring,     &maps->tasks,
			     &maps->notes[0],	 &maps->notes[1],   &maps->landings, &maps->claims,
			     &maps->slots,	 &maps->spans,	    &maps->tallies,  &maps->tickets,
			     &maps->rules,	 &maps->cpu_clocks, &maps->verdicts, &maps->watches,
			     &maps->local_tasks, &tables->cpu_clock };

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		visit(all[i]);
}

static void forget(int *fd)
{
	*fd = -1;
}

static void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

void tables_init(struct tables *tables, const struct environment *environment)
{
	*tables = (struct tables){ .environment = *environment };
	tables->environment.patterns = g_ptr_array_new();
	tables->environment.name_tests = verdicts_new_tests();
	for (size_t i = 0; i < G_N_ELEMENTS(environment->secret); i++)
		tables->environment.secret[i] = (uint64_t)g_random_int() << 32 | g_random_int();
	for_each_descriptor(tables, forget);
}

void tables_clear(struct tables *tables)
{
	g_clear_pointer(&tables->preemptors, preemptors_stop);
	g_ptr_array_unref(tables->environment.patterns);
	if (tables->globals)
		munmap((void *)tables->globals, tables->globals_size);
	if (tables->tasks)
		munmap(tables->tasks, RECORD_MAX_PIDS);
	if (tables->local_tasks)
		munmap(tables->local_tasks, RECORD_MAX_PIDS);
	if (tables->rules)
		munmap(tables->rules, stack_walk_table_size());
	if (tables->watches)
		munmap(tables->watches, tables->watches_size);
	if (tables->verdicts)
		munmap(tables->verdicts, verdicts_size(&tables->environment));
	g_array_unref(tables->environment.name_tests);
	for_each_descriptor(tables, close_descriptor);
}

void tables_measure(struct tables *tables, const GPtrArray *captures)
{
	struct environment *all = &tables->environment;

	all->capacity = 0;
	for (guint i = 0; i < captures->len; i++) {
		const struct capture *capture = captures->pdata[i];

		all->most_kept = MAX(all->most_kept, capture->kept.count);
		all->span_numbers = MAX(all->span_numbers, capture->span.count);
		all->key_size =
			MAX(all->key_size, summing_key_size(capture->reader, &capture->tally));
		all->ticket_key_size = MAX(all->ticket_key_size,
					   tickets_key_size(capture->reader, &capture->ticket));
		all->has_tickets |= capture->ticket.reads != NULL;
		all->hashes_span_keys |= capture->span.is_in_kernel && capture->span.key;
		all->capacity = MAX(all->capacity, reads_capacity(capture->reader));
		if (capture->may_drop_hits) {
			filter_collect_patterns(capture->condition, all->patterns);
			verdicts_collect(all->name_tests, capture->condition);
		}
	}
}

static bool make_buffers(struct tables *tables, GError **error)
{
	struct environment *environment = &tables->environment;
	unsigned scratches = sysconf(_SC_NPROCESSORS_CONF) * RECORD_SCRATCHES_PER_CPU;
	size_t size = environment->capacity > 2 * RECORD_PAGE ? LARGE_RING : SMALL_RING;

	if (environment->with_stacks && stack_walk_is_possible(environment) &&
	    (environment->rules = loader_shared(stack_walk_table_size(), &tables->rules, error)) <
		    0)
		return false;
	return (environment->scratch =
			loader_array(program_scratch_size(environment), scratches, error)) >= 0 &&
	       (environment->ring =
			loader_ring(environment->with_stacks ? STACK_RING : size, error)) >= 0;
}

static bool make_landings(struct tables *tables, const GPtrArray *captures, GError **error)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(struct note_key));

	for (guint i = 0; i < captures->len; i++) {
		const struct capture *capture = captures->pdata[i];
		struct note_key key = notes_landing_key(&capture->notes);

		if (capture->notes.landing)
			g_array_append_val(keys, key);
	}
	if (!keys->len)
		return true;

	int map = tables->environment.landings = loader_hash(
		BPF_MAP_TYPE_HASH, sizeof(struct note_key), sizeof(bool), keys->len, error);

	for (guint i = 0; map >= 0 && i < keys->len; i++)
		if (!loader_insert(map, &g_array_index(keys, struct note_key, i), &(bool){ true },
				   error))
			return false;
	return map >= 0;
}

static bool is_cpu_time(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_CONTEXT && node->number == CONTEXT_CPU_TIME;
}

static bool prepare_vectors(struct tables *tables, GError **error)
{
	tables->preemptors = preemptors_start(&tables->environment.preemptors, error);
	if (tables->preemptors && !vectors_prove(&tables->environment))
		report_warning(
			"each value in a vector register is a failed read: a trial on probe's own did not find where this kernel saves them");
	return tables->preemptors;
}

/* A CPU takes notes from the common store 128 at a time, and no other can then have them. */
static bool make_maps_of(struct tables *tables, const struct capture *capture, GError **error)
{
	struct environment *all = &tables->environment;
	int *map = &all->notes[capture->reader->where.binary->kind == BINARY_USER];

	if (*map < 0 && notes_are_used(&capture->notes) &&
	    (*map = loader_hash(
		     BPF_MAP_TYPE_LRU_HASH, sizeof(struct note_key), notes_value_size(all),
		     NOTE_MAX_PENDING + 128 * (unsigned)sysconf(_SC_NPROCESSORS_CONF), error)) < 0)
		return false;
	if (!tables->preemptors && read_any_needs_vectors(capture->reader) &&
	    !prepare_vectors(tables, error))
		return false;
	if (all->claims < 0 && capture->notes.claim.action &&
	    (all->claims = claims_new_map(error)) < 0)
		return false;
	if (all->spans < 0 && capture->span.is_in_kernel &&
	    (all->spans = spans_new_map(all, error)) < 0)
		return false;
	return all->cpu_clocks >= 0 || !read_any_node(capture->reader, is_cpu_time, NULL) ||
	       ((all->cpu_clocks = cpu_clock_new_map(error)) >= 0 &&
		(tables->cpu_clock = cpu_clock_start(all, error)) >= 0);
}

static bool make_maps(struct tables *tables, const GPtrArray *captures, GError **error)
{
	struct environment *all = &tables->environment;

	for (guint i = 0; i < captures->len; i++)
		if (!make_maps_of(tables, captures->pdata[i], error))
			return false;
	if (all->most_kept && (all->slots = loader_array(notes_slots_size(all), 1, error)) < 0)
		return false;
	if (all->name_tests->len &&
	    (all->verdicts = verdicts_new_map(all, &tables->verdicts, error)) < 0)
		return false;
	if (all->ticket_key_size &&
	    (all->tickets = loader_growing_hash(all->ticket_key_size, sizeof(uint32_t),
						TICKET_MAX_SHARED, error)) < 0)
		return false;
	return !all->key_size ||
	       (all->tallies = loader_growing_hash(all->key_size, sizeof(struct tally),
						   SUMMING_MAX_KEYS, error)) >= 0;
}

static bool make_globals(struct tables *tables, guint tags, GError **error)
{
	const GPtrArray *patterns = tables->environment.patterns;
	size_t words = tables->environment.only_counts ? tags : filter_table_words(patterns);
	struct globals *globals;

	tables->globals_size = sizeof(*globals) + words * sizeof(uint64_t);
	tables->environment.globals = loader_shared(tables->globals_size, (void **)&globals, error);
	if (tables->environment.globals < 0)
		return false;
	tables->globals = globals;
	filter_fill_tables(patterns, globals->words);
	return true;
}

bool tables_open(struct tables *tables, const GPtrArray *captures, guint tags, GError **error)
{
	return make_globals(tables, tags, error) && make_maps(tables, captures, error) &&
	       make_landings(tables, captures, error) &&
	       (tables->environment.only_counts || make_buffers(tables, error));
}

bool tables_open_watches(struct tables *tables, guint tags, GError **error)
{
	tables->watches_size = tags * sizeof(*tables->watches);
	tables->environment.watches =
		loader_shared(tables->watches_size, (void **)&tables->watches, error);
	return tables->environment.watches >= 0;
}

/* Linux 5.10 takes no larger value than one of these. */
bool tables_open_tasks(struct tables *tables, GError **error)
{
	struct environment *maps = &tables->environment;

	if (maps->pid_namespace.inode &&
	    (maps->local_tasks =
		     loader_shared(RECORD_MAX_PIDS, (void **)&tables->local_tasks, error)) < 0)
		return false;
	maps->tasks = loader_shared(RECORD_MAX_PIDS, (void **)&tables->tasks, error);
	return maps->tasks >= 0;
}
