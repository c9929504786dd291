/* The BPF engine: an event and a program for each set of sites that one program can tell apart. */
#include "dwarf/base/failure.h"
#include "dwarf/base/parallel.h"
#include "dwarf/base/progress.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/bpf/each.h"
#include "probe/bpf/filter.h"
#include "probe/bpf/loader.h"
#include "probe/bpf/reads.h"
#include "probe/bpf/ring.h"
#include "probe/handler/membership.h"
#include "probe/handler/program.h"
#include "probe/trace/engine.h"
#include "probe/trace/links.h"
#include "probe/trace/moving.h"
#include "probe/trace/shared_event.h"
#include "probe/trace/witness.h"
#include "tracefs/kallsyms.h"
#include "tracefs/perf/perfevent.h"

#include <poll.h>
#include <unistd.h>

/* Fewer take tracefs no time worth saving, and other tools can see them there. */
#define LINK_FROM_SITES 256

struct bpf_reader {
	struct reader reader;
	const struct environment *environment;
	unsigned insns;
	uint64_t loop_steps;
};

struct program {
	struct plan_event *event; /* NULL for a tracepoint */
	const struct existing *tracepoint;
	GArray *sites; /* of struct program_site */
	struct program_cost cost;
	bool is_taken[PROGRAM_KEY_MASK + 1];
	int fd;
	struct perfevent *perf;
	int link; /* in place of that; or -1 */
};

struct bpf_engine {
	struct engine engine;
	struct tables tables;
	GPtrArray *programs;
	GPtrArray *readers; /* the copies that moved and added sites have */
	struct program forks; /* keeps `tasks` up to date */
	struct ring *ring;
	uint64_t lost_before;
	int process; /* the first in scope, which links are for; or 0 */
	struct watchpoints *watchpoints;
	struct witnesses *witnesses;
	uint64_t unwitnessed; /* hits of tracepoints that ran no program, once it has stopped */
	bool has_stopped;
};

static bool accept(struct reader *reader, const struct read *read, GError **error)
{
	struct bpf_reader *own = (struct bpf_reader *)reader;
	g_auto(assembler) code = assembler_new();

	if (!reads_emit(&(struct emitter){ &code, own->environment, .site = reader }, read, 0,
			error))
		return false;
	/* Each loop leaves half to those after it, unless it cannot be any shorter. */
	if (code.loop_steps > (EACH_MAX_STEPS - own->loop_steps) / MIN(read->size ?: 1, 2))
		return fail(error,
			    "does not fit, as the kernel checks only so many loops in one program");

	unsigned length = assembler_length(&code, own->environment->blinds_constants);

	/* The other half is for --where. */
	reader->is_full |= reader->reads->len >= RECORD_MAX_READS ||
			   own->insns + length > program_max_insns(own->environment) / 2;
	if (reader->is_full)
		return fail(error, "does not fit, as the kernel takes only so much in one program");
	own->insns += length;
	own->loop_steps += read->depth ? 0 : code.loop_steps;
	return true;
}

static struct reader *new_reader(const struct lowering *where, const struct plan_site *place,
				 const struct environment *environment)
{
	struct bpf_reader *own = read_new_reader(sizeof(*own), where, place);

	own->reader.accept = accept;
	own->reader.unpack = reads_unpack;
	own->reader.unpack_element = reads_unpack_element;
	own->environment = environment;
	return &own->reader;
}

struct reader *engine_new_bpf_reader(const struct resolved_site *site, unsigned tag G_GNUC_UNUSED,
				     const void *environment)
{
	return new_reader(&site->where, site->place, environment);
}

struct reader *engine_new_tracepoint_reader(const struct existing *tracepoint,
					    const void *environment)
{
	const struct global *watched = tracepoint->watched;
	struct reader *reader = new_reader(
		&(struct lowering){ tracepoint->site.binary, .address = tracepoint->site.address },
		watched ? &watched->place : NULL, environment);

	reader->layout = tracepoint->layout;
	reader->watched_size = watched ? watched->field->value->type->size : 0;
	return reader;
}

/* Anything that is equal to the site's address in the low bits. False if there is no telling. */
static bool find_address(const struct plan_site *place, uint64_t *address)
{
	const struct event_def *def = place->def;
	unsigned count = 0;

	*address = place->has_text_offset ? place->text_offset : def->offset;
	if (def->kind == EVENT_UPROBE || place->has_text_offset || !def->symbol)
		return true;

	const struct kallsym *symbol = kallsyms_find(def->module, def->symbol, &count);

	*address += count == 1 ? symbol->address : 0;
	return count == 1 && symbol->address;
}

static struct value *const *go_marks_of(const struct capture *capture)
{
	const struct site *site = capture->site ? capture->site->site : NULL;
	bool is_in_go_code = site && function_language(site->function)->moves_stacks;

	return go_stacks_marks(capture->go_runtime && !is_in_go_code
				       ? capture->go_runtime
				       : capture->reader->where.binary,
			       is_in_go_code);
}

static struct program_site site_of(const struct bpf_engine *own, const struct capture *capture)
{
	bool is_tested =
		capture->may_drop_hits &&
		program_can_test(&own->tables.environment, capture->reader, capture->condition);
	struct program_site site = { .reader = capture->reader,
				     .tag = capture->tag,
				     .condition = is_tested ? capture->condition : NULL,
				     .notes = capture->notes,
				     .span = capture->span,
				     .ticket = capture->ticket,
				     .has_stack = capture->has_stack,
				     .go_marks = capture->has_stack ? go_marks_of(capture) : NULL,
				     .tally = summing_key_size(capture->reader, &capture->tally) &&
							      (is_tested || !capture->condition)
						      ? &capture->tally
						      : NULL };

	if (!capture->site) {
		site.is_in_scope = capture->reader->watched_size &&
				   capture->reader->where.binary->kind == BINARY_USER;
		site.is_system_call = existing_is_system_call(capture->existing);
		site.counts_runs = own->engine.request->max_rate;
		site.is_witnessed = witness_is_needed(capture->existing);
		return site;
	}

	const struct event_def *def = capture->site->place->def;
	unsigned pad =
		def->kind == EVENT_UPROBE ? 0 : own->tables.environment.kernel->landing_pad_size;
	uint64_t address;

	/* Only of a kernel function, and since Linux 5.15, can a return probe ask which it is on.
	 */
	if (own->engine.captures->len == 1 ||
	    (def->is_return &&
	     (def->kind == EVENT_UPROBE || !own->tables.environment.has_task_registers)) ||
	    !find_address(capture->site->place, &address))
		return site;
	site.keys[site.key_count++] = address & PROGRAM_KEY_MASK;
	if (pad)
		site.keys[site.key_count++] = (address + pad) & PROGRAM_KEY_MASK;
	return site;
}

static bool has_room(const struct bpf_engine *own, const struct program *program,
		     const struct program_site *site, struct program_cost cost)
{
	for (unsigned i = 0; i < site->key_count; i++)
		if (program->is_taken[site->keys[i]])
			return false;
	return site->key_count && g_array_index(program->sites, struct program_site, 0).key_count &&
	       program->cost.insns + cost.insns <= program_max_insns(&own->tables.environment) &&
	       program->cost.steps + cost.steps <= PROGRAM_MAX_STEPS;
}

/* Takes over `event`, which is NULL for a tracepoint. */
static struct program *add_program(struct bpf_engine *own, struct plan_event *event)
{
	struct program *program = g_new0(struct program, 1);

	program->event = event;
	program->sites = g_array_new(FALSE, FALSE, sizeof(struct program_site));
	program->fd = program->link = -1;
	g_ptr_array_add(own->programs, program);
	return program;
}

static void add_site(struct program *program, struct program_site site, struct program_cost cost)
{
	for (unsigned i = 0; i < site.key_count; i++)
		program->is_taken[site.keys[i]] = true;
	program->cost.insns += cost.insns;
	program->cost.steps += cost.steps;
	g_array_append_val(program->sites, site);
}

/* The site, with another reader, and probed where `def` says. */
static struct program_site site_elsewhere(struct bpf_engine *own, const struct capture *capture,
					  struct reader reader, const struct event_def *def)
{
	struct program_site site = site_of(own, capture);

	g_ptr_array_add(own->readers, g_memdup2(&reader, sizeof(reader)));
	site.reader = own->readers->pdata[own->readers->len - 1];
	site.keys[0] = def->offset & PROGRAM_KEY_MASK;
	site.key_count = 1;
	return site;
}

/* Leaves it only its notes. */
static void silence(struct program_site *site)
{
	*site = (struct program_site){ site->reader, site->tag, .notes = site->notes,
				       .keys = { site->keys[0] }, .key_count = 1 };
	site->notes.is_silent = true;
}

/* `alike` has the programs for the capture's binary and kind of probe. `shortcut` may be NULL. */
static void place_probe(struct bpf_engine *own, struct plan *plan, const struct capture *capture,
			const struct shortcut *shortcut, GPtrArray *alike)
{
	struct event_def *def =
		capture->site ? shared_event_definition(capture->site->place, capture->tag) : NULL;
	struct program_site site;
	struct program *program = NULL;

	if (def && shortcut) {
		elffile_offset_of(capture->site->where.binary->file, shortcut->address,
				  &def->offset);
		site = site_elsewhere(own, capture, moving_reader(capture, shortcut), def);
		site.notes.needs_note = shortcut->kind == SHORTCUT_SHARED;
		if (shortcut->kind == SHORTCUT_BYPASS) {
			silence(&site);
			site.notes.is_bypass = true;
		}
		site.way = shortcut->condition;
	} else {
		site = site_of(own, capture);
	}

	struct program_cost cost = program_cost_of(&own->tables.environment, &site);

	for (guint i = 0; !program && i < alike->len; i++)
		program = has_room(own, alike->pdata[i], &site, cost) ? alike->pdata[i] : NULL;
	if (!program) {
		program = add_program(own, def ? shared_event_new(plan, capture) : NULL);
		program->tracepoint = capture->existing;
		g_ptr_array_add(alike, program);
	}
	add_site(program, site, cost);
	if (!def)
		return;

	struct plan_site *added = shared_event_add(program->event, capture, def);

	added->address = shortcut ? shortcut->address : added->address;
}

static void place_site(struct bpf_engine *own, struct plan *plan, const struct capture *capture,
		       GPtrArray *alike)
{
	if (!capture->shortcuts)
		place_probe(own, plan, capture, NULL, alike);
	for (guint i = 0; capture->shortcuts && i < capture->shortcuts->len; i++)
		place_probe(own, plan, capture,
			    &g_array_index(capture->shortcuts, struct shortcut, i), alike);
}

static bool is_uprobe(const struct program *program)
{
	return program->event && program->event->binary.kind == TARGET_USER;
}

static bool is_linked(const struct program *program)
{
	return program->event && program->event->is_linked;
}

static void choose_links(const struct bpf_engine *own)
{
	struct binary *asked = NULL;
	bool can_serve = false;

	for (guint i = 0; own->engine.captures->len >= LINK_FROM_SITES && i < own->programs->len;
	     i++) {
		const struct program *program = own->programs->pdata[i];
		struct program_site *first = (void *)program->sites->data;

		if (!is_uprobe(program) || first->reader->where.is_return ||
		    !program->event->binary.id.inode)
			continue;
		if (asked != first->reader->where.binary) {
			asked = first->reader->where.binary;
			can_serve = asked->file && links_can_serve(own->engine.request, asked);
		}
		/* The meter finds the hits of the others in uprobe_profile. */
		program->event->is_linked = first->counts_runs = can_serve;
	}
}

static void define(struct engine *engine, struct plan *plan)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;
	g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							    (GDestroyNotify)g_ptr_array_unref);

	tables_measure(&own->tables, engine->captures);
	moving_plan(engine->by_tag, engine->captures, &own->tables.environment);
	for (guint i = 0; i < engine->captures->len; i++) {
		const struct capture *capture = engine->captures->pdata[i];

		if (capture_is_unplaced(capture))
			continue;

		g_autofree char *key =
			capture->site ? shared_event_key(capture, capture->site->place->def,
							 capture->span.is_for_all_tasks ? "unscoped"
											: NULL)
				      : g_strdup_printf("%u", capture->tag);

		if (!g_hash_table_contains(kinds, key))
			g_hash_table_insert(kinds, g_strdup(key), g_ptr_array_new());
		place_site(own, plan, capture, g_hash_table_lookup(kinds, key));
	}
	choose_links(own);
}

static bool plant(struct program *program, const char *group, const char *name, GError **error)
{
	g_autoptr(layout) format = layout_read(group, name, error);

	program->perf =
		format ? perfevent_new(layout_type(format), PERFEVENT_PLANT, NULL, NULL) : NULL;
	return program->perf;
}

static bool follow_forks(struct bpf_engine *own, GError **error)
{
	g_autoptr(layout) format = layout_read("sched", "sched_process_fork", error);
	g_auto(assembler) code = assembler_new();

	if (!format || !tables_open_tasks(&own->tables, error))
		return false;
	membership_emit_fork(&code, &own->tables.environment,
			     layout_find(format, "child_pid").offset);
	own->forks.fd = loader_load(&code, BPF_PROG_TYPE_TRACEPOINT, false, error);
	own->forks.perf = perfevent_new(layout_type(format), PERFEVENT_PLANT, NULL, NULL);
	return own->forks.fd >= 0 && perfevent_follow(own->forks.perf, NULL, error) &&
	       perfevent_run(own->forks.perf, own->forks.fd, error);
}

static bool load(struct bpf_engine *own, struct program *program, GError **error)
{
	const struct existing *tracepoint = program->tracepoint;
	const struct program_site *first = (const void *)program->sites->data;
	bool is_watchpoint = first->reader->watched_size;
	g_auto(assembler) code = assembler_new();

	if (own->tables.environment.keeps_to_tasks && !first->is_in_scope &&
	    (!is_uprobe(program) || first->reader->where.is_return) && !own->tables.tasks &&
	    !follow_forks(own, error))
		return false;
	if (is_watchpoint && !own->tables.watches &&
	    !tables_open_watches(&own->tables, own->engine.by_tag->len, error))
		return false;
	program_emit(&code, &own->tables.environment, program->sites);
	report_verbose("a program of %u instructions for %u sites", code.insns->len,
		       program->sites->len);
	if (tracepoint && !tracepoint->layout) {
		program->fd = loader_load(&code, BPF_PROG_TYPE_PERF_EVENT, false, error);
		if (is_watchpoint)
			watchpoints_add(own->watchpoints, tracepoint, program->fd,
					&own->tables.watches[first->tag]);
		else
			program->perf = perfevent_new_timer(tracepoint->period);
		return program->fd >= 0;
	}

	bool may_sleep = is_uprobe(program) && own->tables.environment.can_sleep &&
			 !own->tables.environment.only_counts;

	if (is_linked(program))
		return (program->fd = loader_load_for_link(&code, may_sleep, error)) >= 0;
	program->fd =
		loader_load(&code, tracepoint ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_KPROBE,
			    may_sleep, error);
	return program->fd >= 0 &&
	       (tracepoint ? plant(program, tracepoint->group, tracepoint->name, error)
			   : plant(program, program->event->group, program->event->name, error));
}

static bool open_engine(struct engine *engine, const struct session *session, GError **error)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	if (!tables_open(&own->tables, engine->captures, engine->by_tag->len, error) ||
	    (!own->tables.environment.only_counts &&
	     !(own->ring = ring_open(&own->tables.environment, error))))
		return false;
	own->tables.globals->own_tgid = session_self(session);
	for (guint left = own->programs->len; left--;) {
		const struct plan_event *event =
			((struct program *)own->programs->pdata[left])->event;

		if (event && !session_has_event(session, event))
			g_ptr_array_remove_index(own->programs, left);
	}

	bool is_loaded = true;

	for (guint i = 0; is_loaded && i < own->programs->len; i++) {
		progress_update("loading programs", (double)i / own->programs->len);
		is_loaded = load(own, own->programs->pdata[i], error);
	}
	progress_end();
	return is_loaded;
}

static bool mark_tasks(struct bpf_engine *own, struct tasks tasks, GError **error)
{
	for (guint i = 0; i < tasks.tids->len; i++) {
		int tid = g_array_index(tasks.tids, int, i);

		if (tasks.kernel_tids)
			own->tables.tasks[g_array_index(tasks.kernel_tids, int, i)] = MEMBERSHIP_IN;
		else if (procs_is_in_inner_pid_namespace(tid))
			return session_check_numbers(tasks, error);
		else
			own->tables.local_tasks[tid] = MEMBERSHIP_IN;
	}
	return true;
}

static bool follow(struct engine *engine, struct tasks tasks, GError **error)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	if (tasks.tids && request_is_scoped(engine->request) && !own->process)
		own->process = engine->request->command ? g_array_index(tasks.tids, int, 0)
							: procs_tgid(g_array_index(engine->request->pids, int, 0)) ?: -1;
	if (tasks.tids && own->tables.tasks && !mark_tasks(own, tasks, error))
		return false;
	for (guint i = 0; i < own->programs->len; i++) {
		const struct program *program = own->programs->pdata[i];

		/* A kernel probe is the same for everybody. */
		if (is_uprobe(program) && !is_linked(program) &&
		    !perfevent_follow(program->perf, tasks.tids, error))
			return false;
	}
	return true;
}

/* Arming takes a while, so all sites are counted from one moment after that, to one before the end.
 */
static void take_counts(struct bpf_engine *own)
{
	for (guint i = 0; own->tables.environment.only_counts && i < own->engine.captures->len;
	     i++) {
		struct capture *capture = own->engine.captures->pdata[i];

		capture->count = own->tables.globals->words[capture->tag] - capture->count;
	}
}

static bool start(struct engine *engine, GError **error)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	for (guint i = 0; i < own->programs->len; i++) {
		struct program *program = own->programs->pdata[i];

		if (is_linked(program) && (program->link = links_attach(program->fd, program->event,
									own->process, error)) < 0)
			return false;
		/* The tracer arms a watchpoint, once it has an address. */
		if (!program->perf)
			continue;
		if ((!is_uprobe(program) && !perfevent_follow(program->perf, NULL, error)) ||
		    !perfevent_run(program->perf, program->fd, error))
			return false;
		if (g_array_index(program->sites, struct program_site, 0).is_witnessed &&
		    !witness_add(own->witnesses, &own->tables.environment, program->tracepoint,
				 error))
			return false;
	}
	own->tables.globals->of_strangers = MEMBERSHIP_OUT;
	witness_start(own->witnesses, own->tables.globals);
	own->lost_before = own->tables.globals->lost;
	own->tables.globals->unknown_landings = 0;
	take_counts(own);
	if (own->tables.environment.key_size)
		summing_collect(&own->tables.environment, own->tables.globals, NULL, NULL);
	own->tables.globals->has_started = true;
	return true;
}

/* One program serves them all, so that none runs without the others. */
bool engine_add_to_bpf(struct engine *engine, struct plan_event *event, const GArray *sites,
		       const GArray *tids, GError **error)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;
	struct program *program = add_program(own, plan_event_ref(event));

	for (guint i = 0; i < sites->len; i++) {
		const struct added_site *added = &g_array_index(sites, struct added_site, i);
		const struct event_def *def =
			((const struct plan_site *)event->sites->pdata[i])->def;
		struct reader reader = *added->capture->reader;

		reader.where = added->where;

		struct program_site site = site_elsewhere(own, added->capture, reader, def);

		if (added->notes.is_silent)
			silence(&site);
		site.notes = added->notes;

		struct program_cost cost = program_cost_of(&own->tables.environment, &site);

		if (i && !has_room(own, program, &site, cost))
			return fail(error, "one program cannot serve all its sites");
		add_site(program, site, cost);
	}
	return load(own, program, error) && perfevent_follow(program->perf, tids, error) &&
	       perfevent_run(program->perf, program->fd, error);
}

struct tables *engine_tables_of_bpf(struct engine *engine)
{
	return &((struct bpf_engine *)engine)->tables;
}

struct watchpoints *engine_watchpoints_of_bpf(struct engine *engine)
{
	return ((struct bpf_engine *)engine)->watchpoints;
}

static void wait_for_records(struct engine *engine, int ms)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	if (own->ring)
		ring_wait(own->ring, ms);
	else
		poll(NULL, 0, ms);
}

static void begin_pass(struct engine *engine, uint64_t horizon)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	if (own->tables.preemptors)
		preemptors_keep_up(own->tables.preemptors);
	if (own->ring)
		ring_begin_pass(own->ring, horizon);
}

static const struct record *next(struct engine *engine, struct capture **capture)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;
	const struct record *record = own->ring ? ring_next(own->ring) : NULL;

	*capture = record ? engine->by_tag->pdata[record->type] : NULL;
	return record;
}

static void disarm(void *data)
{
	struct program *program = data;

	g_clear_pointer(&program->perf, perfevent_close);
	if (program->link >= 0)
		close(program->link);
	program->link = -1;
}

static void stop(struct engine *engine)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	take_counts(own);
	own->unwitnessed = witness_skipped(own->witnesses, own->tables.globals);
	own->has_stopped = true;
	watchpoints_disarm(own->watchpoints);

	/* Each waits for grace periods, which they can share. */
	g_autofree struct parallel_task *tasks = g_new(struct parallel_task, own->programs->len);

	for (guint i = 0; i < own->programs->len; i++)
		parallel_start(&tasks[i], disarm, own->programs->pdata[i]);
	for (guint i = 0; i < own->programs->len; i++)
		parallel_await(&tasks[i]);
}

struct collection {
	const struct bpf_engine *own;
	const struct tally_taker *taker;
};

static void take_summed(const struct summed *summed, void *context)
{
	const struct collection *job = context;
	const struct capture *capture = job->own->engine.by_tag->pdata[summed->tag];

	summing_unpack(capture->reader, &capture->tally, summed, job->taker->readings);
	job->taker->take(capture, summed, job->taker->context);
}

static void collect(struct engine *engine, const struct tally_taker *taker)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	if (own->tables.environment.key_size)
		summing_collect(&own->tables.environment, own->tables.globals, take_summed,
				&(struct collection){ own, taker });
}

static struct losses losses(struct engine *engine, bool is_drained G_GNUC_UNUSED)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	return (struct losses){ own->tables.globals->lost - own->lost_before,
				own->tables.globals->runs };
}

static uint64_t skipped(struct engine *engine)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;
	uint64_t all = own->has_stopped ? own->unwitnessed
					: witness_skipped(own->witnesses, own->tables.globals);

	for (guint i = 0; i < own->programs->len; i++)
		all += loader_skipped(((struct program *)own->programs->pdata[i])->fd);
	return all + watchpoints_skipped(own->watchpoints);
}

static void unload(struct program *program)
{
	disarm(program);
	if (program->fd >= 0)
		close(program->fd);
}

static void free_program(void *data)
{
	struct program *program = data;

	unload(program);
	g_clear_pointer(&program->event, plan_event_unref);
	g_array_unref(program->sites);
	g_free(program);
}

static void free_engine(struct engine *engine)
{
	struct bpf_engine *own = (struct bpf_engine *)engine;

	watchpoints_free(own->watchpoints);
	witness_free(own->witnesses);
	g_ptr_array_unref(own->programs);
	g_ptr_array_unref(own->readers);
	unload(&own->forks);
	g_clear_pointer(&own->ring, ring_close);
	tables_clear(&own->tables);
}

struct engine *engine_new_bpf(const struct environment *environment)
{
	static const struct engine_operations operations = {
		define, open_engine, follow,	  start,   begin_pass, next,
		stop,	losses,	     free_engine, collect, skipped,    wait_for_records
	};
	struct bpf_engine *own = g_new0(struct bpf_engine, 1);

	own->engine.operations = &operations;
	tables_init(&own->tables, environment);
	own->forks.fd = own->forks.link = -1;
	own->readers = g_ptr_array_new_with_free_func(g_free);
	own->witnesses = witness_new();
	own->watchpoints = watchpoints_new();
	own->programs = g_ptr_array_new_with_free_func(free_program);
	return &own->engine;
}
