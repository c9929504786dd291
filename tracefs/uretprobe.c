#include "tracefs/uretprobe.h"

#include <errno.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define URETPROBE 335

/* Not the child's status, which is lost if whoever started probe ignores SIGCHLD. */
static volatile sig_atomic_t *has_passed;

static void note_passage(int number G_GNUC_UNUSED)
{
	*has_passed = true;
	_exit(EXIT_SUCCESS);
}

/* A call that gets past the filter is answered with SIGILL, as uretprobe(2) says. */
static G_NORETURN void call_under_filter(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { G_N_ELEMENTS(rules), rules };

	if (signal(SIGILL, note_passage) != SIG_ERR &&
	    !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
	    !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter))
		syscall(URETPROBE);
	_exit(EXIT_FAILURE);
}

bool uretprobe_is_filtered(void)
{
	if (has_passed)
		return !*has_passed;

	void *shared = mmap(NULL, sizeof(*has_passed), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return true;
	has_passed = shared;

	pid_t child = fork();

	if (child == 0)
		call_under_filter();
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return !*has_passed;
}
