#include "probe/scope/workload.h"

#include "dwarf/base/failure.h"
#include "probe/base/interrupt.h"
#include "probe/base/limits.h"
#include "probe/base/procs.h"
#include "probe/scope/entry.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_US (5 * G_USEC_PER_SEC)
#define WAIT_STEP_US 5000
#define STATUS_NOT_RUN 127
#define STATUS_SIGNALLED 128

struct workload {
	pid_t pid;
	int channel; /* to the child, until it runs its program */
	char *program;
	int status; /* -1 while it runs */
	GArray *siblings; /* children that probe was started with, as by the shell's `>(...)` */
};

char *workload_find(const char *name, GError **error)
{
	char *path = g_find_program_in_path(name);

	if (path)
		return path;
	if (!strchr(name, '/'))
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "cannot run '%s': there is no such program on PATH", name);
	else
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "cannot run %s: %s", name,
			    g_strerror(access(name, X_OK) ? errno : EISDIR));
	return NULL;
}

static void report(int channel, int cause)
{
	send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
}

/* An errno, or 0 if the child has none to report, or has closed its end by running its program. */
static int read_report(int channel)
{
	int cause;

	return TEMP_FAILURE_RETRY(recv(channel, &cause, sizeof(cause), 0)) == sizeof(cause) ? cause
											    : 0;
}

/* All that runs between the wait and the new program is traced, so that is as little as can be. */
static G_NORETURN void run_child(const char *program, char *const *argv, int channel)
{
	struct pollfd go = { .fd = channel, .events = POLLIN | POLLRDHUP };

	interrupt_reset();
	/* A full hang-up means that probe has ended, and half of one that it will hold the command.
	 */
	if (TEMP_FAILURE_RETRY(poll(&go, 1, -1)) == 1 && !(go.revents & (POLLHUP | POLLERR))) {
		if (go.revents & POLLRDHUP)
			entry_prepare();
		execvp(program, argv);
		report(channel, errno);
	}
	_exit(STATUS_NOT_RUN);
}

static GArray *running_children(void)
{
	pid_t ended;

	while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return ended ? g_array_new(FALSE, FALSE, sizeof(int)) : procs_children(getpid());
}

struct workload *workload_fork(char *const *argv, bool to_stderr, const struct stream *stream,
			       GError **error)
{
	g_autofree char *program = workload_find(argv[0], error);
	int ends[2] = { -1, -1 };

	if (!program)
		return NULL;

	/* What the command leaves behind, as a daemon does, then becomes a child of this process.
	 */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	GArray *siblings = running_children();
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (!pid) {
		close(ends[0]);
		limits_restore();
		if (to_stderr)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		report(ends[1], stream_mark(stream) ? 0 : errno);
		run_child(program, argv, ends[1]);
	}

	int cause = pid < 0 ? errno : 0;
	struct workload *workload = g_new(struct workload, 1);

	close(ends[1]);
	*workload = (struct workload){ pid, ends[0], g_steal_pointer(&program),
				       pid < 0 ? STATUS_NOT_RUN : -1, siblings };
	cause = cause ?: read_report(workload->channel);
	if (!cause)
		return workload;
	g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot start %s: %s", argv[0],
		    g_strerror(cause));
	workload_finish(workload, 0);
	return NULL;
}

static bool start_held(struct workload *workload, const struct workload_hold *hold, GError **error)
{
	bool has_ended = false, is_well = entry_seize(workload->pid, error);

	if (is_well)
		shutdown(workload->channel, SHUT_WR);
	is_well = is_well && entry_await(workload->pid, &has_ended, error) &&
		  (has_ended || hold->run(workload->pid, hold->context, error));
	if (!is_well || (has_ended && interrupt_pending()))
		kill(workload->pid, SIGKILL);
	entry_release(workload->pid);
	return is_well;
}

bool workload_start(struct workload *workload, const struct workload_hold *hold, GError **error)
{
	if (!hold)
		report(workload->channel, 0);
	else if (!start_held(workload, hold, error))
		return false;

	int cause = read_report(workload->channel);

	return !cause || fail(error, "cannot run %s: %s", workload->program, g_strerror(cause));
}

bool workload_has_ended(struct workload *workload)
{
	int status = 0;

	/* If SIGCHLD was inherited as ignored, an ended child is simply not there. */
	for (pid_t ended; workload->status < 0 && (ended = waitpid(-1, &status, WNOHANG));)
		if (ended < 0 || ended == workload->pid)
			workload->status = ended < 0 ? 0
					   : WIFSIGNALED(status)
						   ? STATUS_SIGNALLED + WTERMSIG(status)
						   : WEXITSTATUS(status);
	return workload->status >= 0;
}

int workload_finish(struct workload *workload, int signal)
{
	gint64 deadline = g_get_monotonic_time() + PATIENCE_US;

	close(workload->channel);
	if (signal && !workload_has_ended(workload))
		kill(workload->pid, signal);
	while (!workload_has_ended(workload) && g_get_monotonic_time() < deadline &&
	       !interrupt_pending())
		g_usleep(WAIT_STEP_US);

	int status = workload->status;

	g_array_unref(workload->siblings);
	g_free(workload->program);
	g_free(workload);
	return status;
}

int workload_pid(const struct workload *workload)
{
	return workload->pid;
}

int workload_orphan(const struct workload *workload)
{
	g_autoptr(GArray) children = running_children();

	for (guint i = 0; i < children->len; i++) {
		guint known = 0;

		while (known < workload->siblings->len &&
		       g_array_index(workload->siblings, int, known) !=
			       g_array_index(children, int, i))
			known++;
		if (known == workload->siblings->len)
			return g_array_index(children, int, i);
	}
	return 0;
}
