#include "probe/scope/entry.h"

#include "dwarf/base/failure.h"
#include "probe/base/interrupt.h"
#include "probe/base/procs.h"
#include "tracefs/perf/perfevent.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_STEP_US 500

/* The C library's wrapper takes the number for a pointer. */
static long request(int what, int pid, long number)
{
	return syscall(SYS_ptrace, what, pid, 0, number);
}

void entry_prepare(void)
{
	prctl(PR_SET_PDEATHSIG, SIGCONT);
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
	if (change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED)
		return 0;
	return waitpid(pid, &status, WUNTRACED | WNOHANG) == pid ? status : next_stop(pid);
}

bool entry_await(int pid, bool *has_ended, GError **error)
{
	int status;

	while ((status = next_stop(pid)) && status >> 16 != PTRACE_EVENT_EXEC)
		request(PTRACE_CONT, pid, status >> 16 ? 0 : WSTOPSIG(status));
	if ((*has_ended = !status))
		return true;

	/* The pairs of a 32-bit program have no such key if read as wider ones. */
	struct perfevent *breakpoint =
		perfevent_new_breakpoint(procs_entry_point(pid, sizeof(uint64_t))
						 ?: procs_entry_point(pid, sizeof(uint32_t)),
					 0);
	bool is_set = perfevent_signal(breakpoint, pid, SIGSTOP, error);

	if (is_set) {
		request(PTRACE_DETACH, pid, 0);
		do
			status = next_stop(pid);
		while (status && WSTOPSIG(status) != SIGSTOP);
	}
	perfevent_close(breakpoint);
	*has_ended = !status;
	return is_set;
}

void entry_release(int pid)
{
	kill(pid, SIGCONT);
}
