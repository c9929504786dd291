#include "probe/scope/entry.h"

#include "dwarf/base/failure.h"
#include "probe/base/interrupt.h"
#include "probe/base/procs.h"
#include "tracefs/perf/perfevent.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* By default it is ignored, though a tracer sees it. */
#define ARRIVAL SIGURG
#define WAIT_STEP_US 500

/* The C library's wrapper takes the number for a pointer. */
static long request(int what, int pid, long number)
{
	return syscall(SYS_ptrace, what, pid, 0, number);
}

bool entry_seize(int pid, GError **error)
{
	return !request(PTRACE_SEIZE, pid, PTRACE_O_TRACEEXEC) ||
	       fail(error,
		    "cannot hold the command as it starts: %s\nstart it first, and name it with -p",
		    g_strerror(errno));
}

/* The status of its next stop; 0 if it has ended, or a signal has come for probe. */
static int next_stop(int pid)
{
	siginfo_t change = { 0 };
	int status = 0;

	while (!waitid(P_PID, pid, &change, WEXITED | WSTOPPED | WNOWAIT | WNOHANG) &&
	       !change.si_pid && !interrupt_pending())
		g_usleep(WAIT_STEP_US);
	return change.si_code == CLD_TRAPPED && waitpid(pid, &status, 0) == pid ? status : 0;
}

static bool is_arrival(int pid, int status)
{
	siginfo_t signal;

	return status >> 8 == ARRIVAL && !ptrace(PTRACE_GETSIGINFO, pid, NULL, &signal) &&
	       signal.si_code == POLL_IN;
}

bool entry_await(int pid, bool *has_ended, GError **error)
{
	struct perfevent *breakpoint = NULL;
	bool is_set = true;
	int status;

	while (is_set && (status = next_stop(pid)) && !is_arrival(pid, status)) {
		int event = status >> 16;

		if (event == PTRACE_EVENT_EXEC) {
			g_clear_pointer(&breakpoint, perfevent_close);
			/* The pairs of a 32-bit program have no such key if read as wider ones. */
			breakpoint = perfevent_new_breakpoint(
				procs_entry_point(pid, sizeof(uint64_t))
					?: procs_entry_point(pid, sizeof(uint32_t)),
				0);
			is_set = perfevent_signal(breakpoint, pid, ARRIVAL, error);
		}
		if (is_set)
			request(PTRACE_CONT, pid, event ? 0 : WSTOPSIG(status));
	}
	g_clear_pointer(&breakpoint, perfevent_close);
	*has_ended = !status;
	return is_set;
}

void entry_release(int pid)
{
	request(PTRACE_DETACH, pid, 0);
}
