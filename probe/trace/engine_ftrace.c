/*
 * The tracefs engine for kernel probes whose strings may outgrow perf's limit on a record. They go
 * to the session's ftrace instance instead. That too drops a record of over a page, without harm
 * but also without counting it. So each site has a twin without arguments, which perf counts.
 */
#include "probe/base/procs.h"
#include "probe/trace/engine.h"
#include "probe/trace/fetching.h"
#include "probe/trace/shared_event.h"
#include "tracefs/perf/perfevent.h"

struct ftrace_engine {
	struct engine engine;
	struct fetching fetching, twins;
	const struct instance *instance;
	struct stream *stream;
	GPtrArray *perf; /* of struct perfevent, for the twins */
	uint64_t counted, received;
	bool is_in_namespace;
};

static void define(struct engine *engine, struct plan *plan)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;

	for (guint i = 0; i < engine->captures->len; i++) {
		const struct capture *capture = engine->captures->pdata[i];

		fetching_add(&own->fetching, plan, capture,
			     definition_copy(((const struct fetcher *)capture->reader)->leaves.def),
			     NULL);
		fetching_add(&own->twins, plan, capture,
			     shared_event_definition(capture->site->place, capture->tag), NULL);
	}
}

static bool switch_events(const struct ftrace_engine *own, const char *state, GError **error)
{
	for (guint i = 0; i < own->fetching.events->len; i++) {
		const struct fetching_event *event = own->fetching.events->pdata[i];

		if (event->type && !instance_write_event(own->instance, event->event->name,
							 "enable", state, error))
			return false;
	}
	return true;
}

static bool open_engine(struct engine *engine, const struct session *session, GError **error)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;
	g_autofree char *others =
		request_is_scoped(engine->request)
			? NULL
			: g_strdup_printf("common_pid != %d", session_self(session));

	own->instance = session_instance(session);
	own->stream = session_stream(session);
	own->is_in_namespace = procs_is_in_pid_namespace();
	if (!fetching_open(&own->fetching, session, error) ||
	    !fetching_open(&own->twins, session, error))
		return false;
	for (guint i = 0; i < own->twins.events->len; i++) {
		const struct fetching_event *twin = own->twins.events->pdata[i];

		if (twin->type)
			g_ptr_array_add(own->perf,
					perfevent_new(twin->type, PERFEVENT_COUNT, NULL, others));
	}
	return stream_enlarge(own->stream, error) &&
	       instance_ignore(own->instance, session_self(session), error);
}

/* A twin is counted only while its site is recorded, so that a difference is a true loss. */
static bool follow(struct engine *engine, struct tasks tasks, GError **error)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;

	if (!session_check_numbers(tasks, error) ||
	    (tasks.tids && !instance_follow(own->instance, tasks.kernel_tids, error)) ||
	    !switch_events(own, "1", error))
		return false;
	for (guint i = 0; i < own->perf->len; i++)
		if (!perfevent_follow(own->perf->pdata[i], tasks.tids, error))
			return false;
	return true;
}

static bool start(struct engine *engine G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return true;
}

static void begin_pass(struct engine *engine, uint64_t horizon)
{
	stream_begin_pass(((struct ftrace_engine *)engine)->stream, horizon);
}

static const struct record *next(struct engine *engine, struct capture **capture)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;

	for (const struct record *record; (record = stream_next(own->stream));) {
		if (!fetching_identify(&own->fetching, engine->by_tag, record, capture))
			continue;
		own->received++;
		/* ftrace knows only the first PID namespace's numbers. */
		own->fetching.record.thread = own->is_in_namespace ? 0 : record->pid;
		own->fetching.record.process = own->fetching.record.tgid =
			own->is_in_namespace ? 0 : procs_tgid(record->pid);
		return &own->fetching.record;
	}
	return NULL;
}

static void stop(struct engine *engine)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;

	for (guint i = 0; i < own->perf->len; i++)
		own->counted += perfevent_stop(own->perf->pdata[i]);
	switch_events(own, "0", NULL);
	g_ptr_array_set_size(own->perf, 0);
}

static struct losses losses(struct engine *engine, bool is_drained)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;
	uint64_t missing = own->counted - MIN(own->counted, own->received),
		 dropped = stream_dropped(own->stream, is_drained);

	return (struct losses){ .lost = MAX(dropped, is_drained ? missing : 0) };
}

static void free_engine(struct engine *engine)
{
	struct ftrace_engine *own = (struct ftrace_engine *)engine;

	g_ptr_array_unref(own->perf);
	fetching_clear(&own->fetching);
	fetching_clear(&own->twins);
}

struct engine *engine_new_ftrace(void)
{
	static const struct engine_operations operations = { define, open_engine, follow,
							     start,  begin_pass,  next,
							     stop,   losses,	  free_engine,
							     NULL,   NULL,	  NULL };
	struct ftrace_engine *own = g_new0(struct ftrace_engine, 1);

	own->engine.operations = &operations;
	own->fetching = fetching_new();
	own->twins = fetching_new();
	own->perf = g_ptr_array_new_with_free_func((GDestroyNotify)perfevent_close);
	return &own->engine;
}
