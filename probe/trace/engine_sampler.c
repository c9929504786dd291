/* The tracefs engine, and the kernel's own events: each hit is a sample of a perf event. */
#include "probe/base/procs.h"
#include "probe/plan/regs.h"
#include "probe/trace/engine.h"
#include "probe/trace/event_filter.h"
#include "probe/trace/fetching.h"
#include "tracefs/perf/perfevent.h"

#define LARGE_RECORD 256

struct sampler {
	struct engine engine;
	struct fetching fetching;
	GHashTable *existing; /* from the type of an event's records to its capture */
	struct sample_options options;
	struct samples *samples;
	GPtrArray *perf; /* of struct perfevent */
	uint64_t passed; /* the weight of the hits that passed the filters, once it has stopped */
};

static void define(struct engine *engine, struct plan *plan)
{
	struct sampler *own = (struct sampler *)engine;

	for (guint i = 0; i < engine->captures->len; i++) {
		struct capture *capture = engine->captures->pdata[i];
		const struct fetcher *fetcher = (const struct fetcher *)capture->reader;

		if (capture->existing) {
			g_hash_table_insert(own->existing,
					    GINT_TO_POINTER(layout_type(capture->existing->layout)),
					    capture);
			own->options.needs_names = true;
			continue;
		}

		char *filter = event_filter_of(capture);

		own->options.has_large_records |= fetcher->leaves.record_size > LARGE_RECORD;
		fetching_add(&own->fetching, plan, capture, definition_copy(fetcher->leaves.def),
			     filter);
	}
}

/* Printing a hit must not make another, as it would on write(). */
static void add_perf(struct sampler *own, const struct session *session, int type,
		     const char *filter)
{
	g_autofree char *others =
		request_is_scoped(own->engine.request)
			? NULL
			: g_strdup_printf("common_pid != %d%s%s%s", session_self(session),
					  filter ? " && (" : "", filter ?: "", filter ? ")" : "");

	g_ptr_array_add(own->perf,
			perfevent_new(type, PERFEVENT_SAMPLE, own->samples, others ?: filter));
}

static bool open_engine(struct engine *engine, const struct session *session, GError **error)
{
	struct sampler *own = (struct sampler *)engine;
	const struct machine *kernel = regs_kernel_machine();
	GHashTableIter existing;
	void *type, *capture;

	own->options.is_in_namespace = procs_is_in_pid_namespace();
	own->options.register_mask = kernel ? kernel->kernel_registers.perf_mask : 0;
	own->options.register_order = kernel ? kernel->kernel_registers.perf_order : NULL;
	if (!fetching_open(&own->fetching, session, error) ||
	    !(own->samples = samples_open(&own->options, error)))
		return false;
	for (guint i = 0; i < own->fetching.events->len; i++) {
		const struct fetching_event *event = own->fetching.events->pdata[i];

		if (event->type)
			add_perf(own, session, event->type, event->filter);
	}
	for (g_hash_table_iter_init(&existing, own->existing);
	     g_hash_table_iter_next(&existing, &type, &capture);) {
		g_autofree char *filter = event_filter_of(capture);

		add_perf(own, session, GPOINTER_TO_INT(type), filter);
	}
	return true;
}

static bool follow(struct engine *engine, struct tasks tasks, GError **error)
{
	const GPtrArray *perf = ((struct sampler *)engine)->perf;

	for (guint i = 0; i < perf->len; i++)
		if (!perfevent_follow(perf->pdata[i], tasks.tids, error))
			return false;
	return true;
}

static bool start(struct engine *engine G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return true;
}

static void begin_pass(struct engine *engine, uint64_t horizon)
{
	samples_begin_pass(((struct sampler *)engine)->samples, horizon);
}

static const struct record *next(struct engine *engine, struct capture **capture)
{
	struct sampler *own = (struct sampler *)engine;

	for (const struct record *record; (record = samples_next(own->samples));)
		if ((*capture =
			     g_hash_table_lookup(own->existing, GINT_TO_POINTER(record->type))) ||
		    (record = fetching_identify(&own->fetching, engine->by_tag, record, capture)))
			return record;
	return NULL;
}

static void stop(struct engine *engine)
{
	struct sampler *own = (struct sampler *)engine;

	for (guint i = 0; i < own->perf->len; i++)
		own->passed += perfevent_stop(own->perf->pdata[i]);
	g_ptr_array_set_size(own->perf, 0);
}

/* The kernel tells of a loss only with the next record that fits, so the last goes untold. */
static struct losses losses(struct engine *engine, bool is_drained)
{
	const struct sampler *own = (const struct sampler *)engine;
	uint64_t missing = samples_missing(own->samples, own->passed);

	return (struct losses){ .lost = MAX(samples_dropped(own->samples),
					    is_drained ? missing : 0) };
}

static void free_engine(struct engine *engine)
{
	struct sampler *own = (struct sampler *)engine;

	g_ptr_array_unref(own->perf);
	g_clear_pointer(&own->samples, samples_close);
	g_hash_table_unref(own->existing);
	fetching_clear(&own->fetching);
}

struct engine *engine_new_sampler(bool with_stacks)
{
	static const struct engine_operations operations = { define, open_engine, follow,
							     start,  begin_pass,  next,
							     stop,   losses,	  free_engine,
							     NULL,   NULL,	  NULL };
	struct sampler *own = g_new0(struct sampler, 1);

	own->engine.operations = &operations;
	own->options.with_stacks = with_stacks;
	own->fetching = fetching_new();
	own->existing = g_hash_table_new(NULL, NULL);
	own->perf = g_ptr_array_new_with_free_func((GDestroyNotify)perfevent_close);
	return &own->engine;
}
