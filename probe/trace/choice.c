#include "probe/trace/choice.h"

#include "dwarf/base/failure.h"
#include "dwarf/binary/abilities.h"
#include "probe/base/cgroups.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/bpf/loader.h"
#include "probe/bpf/paging.h"
#include "probe/capture/capture_fields.h"
#include "probe/capture/captures.h"
#include "probe/capture/pairing.h"
#include "probe/install/pager.h"
#include "probe/trace/fetcher.h"

static struct reader *new_fetcher(const struct resolved_site *site, unsigned tag,
				  const void *environment)
{
	return fetcher_new(&site->where, site->place, tag,
			   ((const struct environment *)environment)->with_stacks);
}

static bool has_kind(const struct subjects *subjects, enum event_kind kind)
{
	for (guint i = 0; i < subjects->resolutions->len; i++) {
		const GPtrArray *sites =
			((const struct resolution *)subjects->resolutions->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			if (((const struct resolved_site *)sites->pdata[j])->place->def->kind ==
			    kind)
				return true;
	}
	return false;
}

static bool inspect(struct environment *environment, const struct subjects *subjects,
		    const struct trace_request *request, GError **error)
{
	environment->only_counts = request->only_counts;
	environment->keeps_to_tasks = request_is_scoped(request);
	environment->cgroup = request->cgroup ? cgroups_id(request->cgroup) : 0;
	environment->capacity = RECORD_MAX_RECORD;
	if (request->cgroup && !environment->cgroup)
		return fail(error, "%s has been removed", request->cgroup);
	return has_kind(subjects, EVENT_FPROBE)
		       ? fail(error, "the kernel runs no BPF programs at fprobes")
		       : loader_inspect(environment, error);
}

static bool reads_programs_memory(const struct capture *capture)
{
	return capture->site && capture->reader->where.binary->kind == BINARY_USER &&
	       read_touches_memory(capture->reader);
}

static bool any_reads_programs_memory(const struct captures *captures)
{
	for (guint i = 0; i < captures->all->len; i++)
		if (reads_programs_memory(captures->all->pdata[i]))
			return true;
	return false;
}

/* Whose memory is read that serves its own page faults, for a message; or NULL. */
static char *find_pager(const struct captures *captures, const struct trace_request *request)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (guint i = 0; !request->force && i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];
		const struct binary *binary = capture->reader->where.binary;

		if (!reads_programs_memory(capture) || !g_hash_table_add(seen, (void *)binary))
			continue;
		/* A command has yet to start, so there is only its code to go by. */
		if (request->command && abilities_registers_userfaultfd(binary))
			return g_strdup(binary->path);

		int pid = request->command && !request->pids
				  ? 0
				  : procs_find(request->pids, binary->file->id.inode,
					       procs_uses_userfaultfd);

		if (pid)
			return g_strdup_printf("process %d", pid);
	}
	return NULL;
}

static bool check_pagers(const struct choice *choice, const struct trace_request *request, bool bpf,
			 GError **error)
{
	if (!any_reads_programs_memory(choice->captures) ||
	    (bpf && paging_is_safe(&choice->environment)))
		return true;

	g_autofree char *who = find_pager(choice->captures, request);

	return !who || pager_refuse(who, error);
}

/* The kernel's own fetches give 0 or an old value for a number that they fail to read. */
static bool any_reads_through_pointer(const struct captures *captures)
{
	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];

		if (capture->site && read_takes_number_through_pointer(capture->reader))
			return true;
	}
	return false;
}

/* Why tracefs is the better of two engines that can both read everything, or NULL. */
static const char *doubt_about_bpf(const struct environment *environment,
				   const struct captures *by_bpf,
				   const struct trace_request *request)
{
	if (any_reads_through_pointer(by_bpf))
		return NULL;

	bool may_miss_pages = !environment->can_sleep && !environment->only_counts &&
			      any_reads_programs_memory(by_bpf);
	g_autofree char *pager = may_miss_pages ? find_pager(by_bpf, request) : NULL;

	if (may_miss_pages && !pager)
		return "before Linux 6.0 BPF cannot read a page that is not resident";
	if (!environment->has_task_registers && environment->with_stacks)
		return "before Linux 5.15 BPF cannot go on from the kernel's stack to the program's";
	return NULL;
}

static struct captures *capture_with(struct choice *choice, const struct subjects *subjects,
				     const struct trace_request *request, bool bpf, bool has_bpf)
{
	const struct environment *environment = &choice->environment;
	struct reader_makers makers = { new_fetcher, environment,
					.tracepoint_context = environment };

	if (bpf) {
		makers.of_site = engine_new_bpf_reader;
		makers.can_add_sites = true;
		makers.can_keep_spans = environment->has_task_registers;
	}
	/* Whichever engine reads the sites, as perf's events miss hits of tracepoints. */
	if (has_bpf && (environment->has_task_registers || !environment->with_stacks))
		makers.of_tracepoint = engine_new_tracepoint_reader;
	return captures_new(subjects, &makers,
			    (struct captures_use){ !request->is_summary, request->with_stacks });
}

/* Whether BPF reads the sites. `no_bpf` is why it cannot, or NULL. */
static bool choose(struct choice *choice, const struct subjects *subjects,
		   const struct trace_request *request, const GError *no_bpf)
{
	bool is_free = request->engine == ENGINE_AUTO && !no_bpf;
	bool bpf = request->engine != ENGINE_TRACEFS && !no_bpf;
	const char *why = no_bpf    ? no_bpf->message
			  : is_free ? "this kernel allows it"
				    : "--engine says so";

	choice->captures = capture_with(choice, subjects, request, bpf, bpf);

	const char *doubt =
		is_free ? doubt_about_bpf(&choice->environment, choice->captures, request) : NULL;
	unsigned unsupported = choice->captures->unsupported;
	struct captures *other = is_free && (doubt || unsupported)
					 ? capture_with(choice, subjects, request, false, bpf)
					 : NULL;

	if (other && other->unsupported != unsupported)
		why = "the other cannot read all of the arguments";
	else if (doubt)
		why = doubt;
	if (other &&
	    (other->unsupported < unsupported || (doubt && other->unsupported == unsupported))) {
		captures_free(choice->captures);
		choice->captures = g_steal_pointer(&other);
		bpf = false;
	}
	g_clear_pointer(&other, captures_free);
	report_verbose("the engine is %s, since %s", bpf ? "bpf" : "tracefs", why);
	return bpf;
}

static void free_engine(void *data)
{
	struct engine *engine = data;

	engine->operations->free(engine);
	g_ptr_array_unref(engine->captures);
	g_free(engine);
}

static struct engine *adopt(struct choice *choice, const struct trace_request *request,
			    struct engine *engine)
{
	engine->request = request;
	engine->by_tag = choice->captures->all;
	engine->captures = g_ptr_array_new();
	g_ptr_array_add(choice->engines, engine);
	return engine;
}

static void hand_out(struct choice *choice, const struct trace_request *request, bool bpf)
{
	struct engine *programs = NULL, *sampler = NULL, *ftrace = NULL, *engine;

	for (guint i = 0; i < choice->captures->all->len; i++) {
		struct capture *capture = choice->captures->all->pdata[i];

		if (capture->stand_in)
			continue;
		if (capture->site ? bpf : !capture->is_sampled)
			engine = programs = programs
						    ?: adopt(choice, request,
							     engine_new_bpf(&choice->environment));
		else if (capture->site &&
			 fetcher_outgrows_perf((const struct fetcher *)capture->reader))
			engine = ftrace = ftrace ?: adopt(choice, request, engine_new_ftrace());
		else
			engine = sampler =
				sampler
					?: adopt(choice, request,
						 engine_new_sampler(
							 choice->environment.with_stacks));
		g_ptr_array_add(engine->captures, capture);
	}
	choice->bpf = programs;
	choice->reads_by_cpu = sampler || ftrace;
}

static const char *way_without_bpf(const struct trace_request *request)
{
	if (request->has_watchpoints)
		return "--print with --interval shows the variable without it";
	if (request->is_profile)
		return "--calls does without it";
	return request->cgroup ? "-p does without it" : "--engine=tracefs does without it";
}

/* perf's events see only the tasks that they are opened for. */
static bool check_ends(const struct captures *captures, const struct trace_request *request,
		       bool bpf, GError **error)
{
	for (guint i = 0; request_is_scoped(request) && i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];

		if (capture->span.is_for_all_tasks && (capture->site ? !bpf : capture->is_sampled))
			return fail(
				error,
				"a span with a key of the kernel's may end in any task, which only BPF sees beside -p or a command");
	}
	return true;
}

bool choice_make(struct choice *choice, const struct subjects *subjects,
		 const struct trace_request *request, GError **error)
{
	g_autoptr(GError) no_bpf = NULL;

	*choice = (struct choice){ .engines = g_ptr_array_new_with_free_func(free_engine) };
	/* It is its stack that shows a hit to be within a call. */
	choice->environment.with_stacks = request->with_stacks || subjects->of_calls;
	if (request->engine != ENGINE_TRACEFS &&
	    !inspect(&choice->environment, subjects, request, &no_bpf) &&
	    request->engine == ENGINE_BPF)
		return fail(error, "%s\n%s", no_bpf->message, way_without_bpf(request));
	if (request->has_watchpoints && !choice->environment.has_task_registers)
		return fail(error, "--watch takes Linux 5.15");

	bool bpf = choose(choice, subjects, request, no_bpf);

	if (choice->captures->failure) {
		g_propagate_error(error, g_steal_pointer(&choice->captures->failure));
		if (no_bpf && choice->captures->unsupported)
			failure_hint(error, "%s", no_bpf->message);
		return false;
	}
	if (request->is_profile && !choice->captures->are_spans_in_kernel)
		return fail(error, "--profile takes Linux 5.15");
	if (!check_pagers(choice, request, bpf, error) ||
	    !check_ends(choice->captures, request, bpf, error))
		return false;
	choice->captures->are_noted_in_kernel = bpf;
	pairing_add_claims(choice->captures->all, request->is_summary);
	capture_fields_offer(choice->captures, request->may_tally);
	if (request->only_counts)
		captures_share_addresses(choice->captures);
	hand_out(choice, request, bpf);
	return !request->cgroup || !choice->reads_by_cpu ||
	       fail(error, "--cgroup takes BPF, which does not run at another tool's probe");
}

void choice_clear(struct choice *choice)
{
	g_clear_pointer(&choice->engines, g_ptr_array_unref);
	g_clear_pointer(&choice->captures, captures_free);
}
