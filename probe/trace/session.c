#include "probe/trace/session.h"

#include "dwarf/base/failure.h"
#include "probe/base/interrupt.h"
#include "probe/base/limits.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/install/apply.h"
#include "probe/install/watch.h"
#include "tracefs/events.h"

#include <errno.h>

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FAMILY_ROUNDS 8
#define STATUS_SIGNALLED 128
#define MAX_STEM 40

struct session {
	struct plan *plan;
	const struct trace_request *request;
	struct instance *instance;
	struct stream *stream;
	struct workload *workload;
	struct watch *files;
	GError *danger; /* why the session had to end early */
	GArray *processes; /* of struct pollfd: a pidfd for each that -p names, or -1 */
	gint64 deadline;
	int signal;
	bool signal_from_terminal;
	int self, child; /* as the kernel numbers them */
};

/* kprobe_profile names no groups, so the names too must be this session's alone. */
static void make_private(struct plan *plan, const char *group, guint first)
{
	for (guint i = 0; i < plan->add->len; i++) {
		struct plan_event *event = plan->add->pdata[i];
		g_autofree char *name = g_strdup_printf("%.*s_%u%s", MAX_STEM, event->name,
							first + i, strrchr(group, '_'));

		plan_event_rename(event, group, name);
		for (guint j = 0; j < event->sites->len; j++) {
			struct event_def *def = ((struct plan_site *)event->sites->pdata[j])->def;

			if (def->is_return && def->kind == EVENT_KPROBE)
				def->maxactive = SESSION_MAX_ACTIVE;
		}
	}
}

static bool kernel_can_fetch(const struct plan *plan, GError **error)
{
	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		for (guint j = 0; j < event->sites->len; j++)
			if (!events_check_fetches(((struct plan_site *)event->sites->pdata[j])->def,
						  error))
				return false;
	}
	return true;
}

static bool install(struct session *session, GError **error)
{
	g_autoptr(apply) change = apply_begin(&(struct apply_options){ 0 }, error);

	if (!change || !kernel_can_fetch(session->plan, error))
		return false;
	session->instance = instance_create(error);
	if (!session->instance)
		return false;
	make_private(session->plan, instance_name(session->instance), 0);

	GPtrArray *events = session->plan->add, *linked = g_ptr_array_new();

	for (guint left = events->len; left--;)
		if (((const struct plan_event *)events->pdata[left])->is_linked)
			g_ptr_array_add(linked, g_ptr_array_steal_index(events, left));

	bool is_installed = apply_commit(change, session->plan, error);

	g_ptr_array_extend_and_steal(events, linked);
	return is_installed;
}

static bool fork_command(struct session *session, GError **error)
{
	session->workload = workload_fork(session->request->command, session->request->keeps_stdout,
					  session->stream, error);
	return session->workload && stream_read_mark(session->stream, &session->child, error);
}

bool session_check_numbers(struct tasks tasks, GError **error)
{
	return !tasks.tids || tasks.kernel_tids ||
	       fail(error,
		    "inside a PID namespace, -p keeps the kernel's events to a process only with BPF, and only to one of that very namespace\n"
		    "run probe on the host");
}

static GArray *only(int tid)
{
	return g_array_append_val(g_array_new(FALSE, FALSE, sizeof(int)), tid);
}

static GArray *new_members(const GArray *pids, GHashTable *known)
{
	g_autoptr(GArray) family = procs_family(pids);
	GArray *added = g_array_new(FALSE, FALSE, sizeof(int));

	for (guint i = 0; i < family->len; i++)
		if (g_hash_table_add(known, GINT_TO_POINTER(g_array_index(family, int, i))))
			g_array_append_vals(added, &g_array_index(family, int, i), 1);
	return added;
}

/* The kernel follows only the forks of threads that it has been told of, so look again. */
bool session_follow(struct session *session,
		    bool (*follow)(struct tasks tasks, void *context, GError **error),
		    void *context, GError **error)
{
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	const GArray *pids = session->request->pids;

	if (session->workload) {
		g_autoptr(GArray) here = only(workload_pid(session->workload));
		g_autoptr(GArray) there = only(session->child);

		if (!follow((struct tasks){ here, there }, context, error))
			return false;
	}
	/* A uprobe's program is held by an event of some task, which for a cgroup must outlive all.
	 */
	if (session->request->cgroup) {
		g_autoptr(GArray) here = only(getpid());

		return follow((struct tasks){ .tids = here }, context, error);
	}
	if (!pids)
		return session->workload || follow((struct tasks){ 0 }, context, error);
	for (guint i = 0; i < pids->len; i++) {
		int pid = g_array_index(pids, int, i);
		struct pollfd process = { (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };

		if (process.fd < 0 && errno == ESRCH)
			return fail(error, "there is no process %d", pid);
		g_array_append_val(session->processes, process);
	}
	for (unsigned round = 0; round < MAX_FAMILY_ROUNDS; round++) {
		g_autoptr(GArray) added = new_members(pids, known);

		if (!added->len)
			break;
		if (!follow((struct tasks){ added, procs_is_in_pid_namespace() ? NULL : added },
			    context, error))
			return false;
	}
	return g_hash_table_size(known) ||
	       fail(error, "there is no process %d", g_array_index(pids, int, 0));
}

static bool identify_tasks(struct session *session, GError **error)
{
	const struct trace_request *request = session->request;

	if (!stream_mark(session->stream))
		return fail(error, "cannot write to the tracing instance: %s", g_strerror(errno));
	if (!stream_read_mark(session->stream, &session->self, error))
		return false;
	if (request->pids && !procs_are_own())
		return fail(
			error,
			"cannot follow a process, as /proc is that of another PID namespace\nmount this one's");
	return !request->command || fork_command(session, error);
}

static bool set_up(struct session *session, const GPtrArray *borrowed, GError **error)
{
	char *const *command = session->request->command;
	g_autofree char *program = command ? workload_find(command[0], error) : NULL;

	if ((command && !program) || !install(session, error))
		return false;
	session->files = watch_new(session->request->force);
	if (!watch_add(session->files, session->plan->add, error) ||
	    !watch_add(session->files, borrowed, error))
		return false;
	session->stream = stream_open(session->instance, error);
	return session->stream && identify_tasks(session, error);
}

struct session *session_open(struct plan *plan, const GPtrArray *borrowed,
			     const struct trace_request *request, GError **error)
{
	struct session *session = g_new(struct session, 1);

	*session =
		(struct session){ .plan = plan,
				  .request = request,
				  .processes = g_array_new(false, false, sizeof(struct pollfd)) };
	interrupt_catch(true);
	limits_raise();
	if (set_up(session, borrowed, error))
		return session;
	session_close(session);
	return NULL;
}

bool session_add(struct session *session, struct plan_event *event, GError **error)
{
	g_autoptr(plan) plan = plan_new();
	g_autoptr(apply) change = apply_begin(&(struct apply_options){ 0 }, error);

	g_ptr_array_add(plan->add, plan_event_ref(event));
	make_private(plan, instance_name(session->instance), session->plan->add->len);
	if (!change || !watch_add(session->files, plan->add, error) ||
	    !apply_commit(change, plan, error))
		return false;
	g_ptr_array_add(session->plan->add, plan_event_ref(event));
	return true;
}

GArray *session_threads(const struct session *session)
{
	const struct trace_request *request = session->request;
	g_autoptr(GArray) roots = session->workload ? only(workload_pid(session->workload))
						    : g_array_new(false, false, sizeof(int));

	if (request->cgroup)
		return only(getpid());
	for (guint i = 0; i < session->processes->len; i++)
		if (!poll(&g_array_index(session->processes, struct pollfd, i), 1, 0))
			g_array_append_vals(roots, &g_array_index(request->pids, int, i), 1);
	return request_is_scoped(request) ? procs_family(roots) : NULL;
}

/* With its instance gone, its events are what any changing command sweeps away first. */
static void uninstall(struct session *session)
{
	g_autofree char *name = g_strdup(instance_name(session->instance));
	g_autoptr(GError) failure = NULL;

	stream_close(session->stream);
	instance_remove(session->instance);

	g_autoptr(apply) sweep = apply_begin(&(struct apply_options){ 0 }, &failure);

	if (sweep)
		apply_take_warnings(sweep, session->plan);
	if (!sweep || instance_exists(name))
		plan_warn(session->plan,
			  "cannot remove the probes of %s: %s\n"
			  "the next command that adds or removes a probe will try again",
			  name, failure ? failure->message : "some program has its instance open");
}

static void print_warnings(const struct session *session)
{
	report_warnings(session->plan->warnings);
	g_ptr_array_set_size(session->plan->warnings, 0);
}

static int end_workload(struct session *session, int signal)
{
	int pid = workload_pid(session->workload);
	int orphan = workload_has_ended(session->workload) ? workload_orphan(session->workload) : 0;
	int status = workload_finish(session->workload, signal);

	if (status < 0)
		plan_warn(session->plan, "the command is still running, as pid %d", pid);
	else if (orphan)
		plan_warn(
			session->plan,
			"the command has ended, and with it the trace, but its child %d is still running in the background\n"
			"`probe -p %d` traces that one",
			orphan, orphan);
	/* Being stopped because enough has been seen is not the command's failure. */
	return status < 0 || (!session->signal && signal && status == STATUS_SIGNALLED + signal)
		       ? 0
		       : status;
}

void session_disarmed(struct session *session)
{
	watch_free(g_steal_pointer(&session->files));
}

int session_close(struct session *session)
{
	struct workload *workload = session->workload;
	int signal = session->signal_from_terminal	     ? 0
		     : interrupt_is_request(session->signal) ? session->signal
							     : SIGTERM;
	int status = 0;

	session_disarmed(session);
	/* One that was never started still has the instance's files open. */
	if (workload && !session->deadline)
		workload_finish(g_steal_pointer(&session->workload), SIGKILL);
	if (session->instance)
		uninstall(session);
	if (session->workload)
		status = end_workload(session, workload_has_ended(workload) ? 0 : signal);
	for (guint i = 0; i < session->processes->len; i++)
		if (g_array_index(session->processes, struct pollfd, i).fd >= 0)
			close(g_array_index(session->processes, struct pollfd, i).fd);
	g_array_unref(session->processes);
	print_warnings(session);
	if (session->danger) {
		report_error(session->danger->message);
		status = EXIT_FAILURE;
	}
	g_clear_error(&session->danger);
	g_free(session);
	interrupt_take(NULL);
	interrupt_release();
	return status;
}

const struct instance *session_instance(const struct session *session)
{
	return session->instance;
}

struct stream *session_stream(const struct session *session)
{
	return session->stream;
}

bool session_has_event(const struct session *session, const struct plan_event *event)
{
	return event->sites->len && g_ptr_array_find(session->plan->add, event, NULL);
}

int session_self(const struct session *session)
{
	return session->self;
}

uint64_t session_now(const struct session *session)
{
	return stream_now(session->stream);
}

struct profile session_profile(const struct session *session, enum event_kind kind)
{
	for (guint i = 0; i < session->plan->add->len; i++)
		if ((((const struct plan_event *)session->plan->add->pdata[i])->binary.kind ==
		     TARGET_USER) == (kind == EVENT_UPROBE))
			return profile_read(kind, strrchr(instance_name(session->instance), '_'));
	return (struct profile){ 0 };
}

void session_abort(struct session *session, GError *reason)
{
	if (session->danger)
		g_error_free(reason);
	else
		session->danger = reason;
}

bool session_start(struct session *session, const struct workload_hold *hold, GError **error)
{
	double duration = MIN(session->request->duration, (double)G_MAXINT32);

	if (session_is_over(session))
		return true;
	session->deadline = duration > 0
				    ? g_get_monotonic_time() + (gint64)(duration * G_USEC_PER_SEC)
				    : G_MAXINT64;
	print_warnings(session);
	if (session->workload)
		return workload_start(session->workload, hold, error);
	report_line("%s; Ctrl-C ends it.", session->request->only_counts ? "Counting" : "Tracing");
	return true;
}

static bool process_has_ended(const struct session *session)
{
	const GArray *all = session->processes;

	if (session->workload)
		return workload_has_ended(session->workload);
	return all->len && poll((void *)all->data, all->len, 0) == (int)all->len;
}

bool session_is_over(struct session *session)
{
	if (!session->signal)
		session->signal = interrupt_take(&session->signal_from_terminal);
	return session->signal || session->danger || process_has_ended(session) ||
	       !watch_check(session->files, &session->danger) ||
	       (session->deadline && g_get_monotonic_time() >= session->deadline);
}

bool session_was_interrupted(const struct session *session)
{
	return session->signal || interrupt_pending();
}

bool session_was_cut_short(const struct session *session)
{
	return session->danger;
}

void session_pause(void)
{
	poll(NULL, 0, SESSION_PAUSE_MS);
}
