/* A handler and not a mask, as a signal may go to any of the threads that read DWARF. */
#include "probe/base/interrupt.h"

#include <glib.h>
#include <signal.h>

static struct sigaction before[NSIG];
static volatile sig_atomic_t pending, pending_from_terminal;
static unsigned depth;

bool interrupt_is_request(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* Those that end a process, but for the ones that mean a fault in it. */
static bool is_caught(int number)
{
	static const int others[] = { SIGPIPE, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM,
				      SIGPROF, SIGXCPU, SIGXFSZ, SIGIO,	  SIGPWR };

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		if (others[i] == number)
			return true;
	return interrupt_is_request(number) || (number >= SIGRTMIN && number <= SIGRTMAX);
}

static void note(int number, siginfo_t *details, void *context G_GNUC_UNUSED)
{
	/* The write fails too, and that is reported. */
	if (number == SIGPIPE || number == SIGXFSZ)
		return;
	pending_from_terminal =
		(number == SIGINT || number == SIGQUIT) && details->si_code == SI_KERNEL;
	pending = number;
}

void interrupt_catch(bool even_in_background)
{
	const struct sigaction action = { .sa_sigaction = note,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	if (depth++)
		return;
	for (int number = 1; number < NSIG; number++)
		if (is_caught(number) && sigaction(number, NULL, &before[number]) == 0 &&
		    (before[number].sa_handler != SIG_IGN ||
		     (number == SIGINT && even_in_background)))
			sigaction(number, &action, NULL);
}

void interrupt_reset(void)
{
	for (int number = 1; number < NSIG; number++)
		if (is_caught(number))
			sigaction(number, &before[number], NULL);
}

void interrupt_release(void)
{
	if (--depth)
		return;
	interrupt_reset();
	if (pending)
		(void)raise(interrupt_take(NULL));
}

int interrupt_pending(void)
{
	return pending;
}

int interrupt_take(bool *from_terminal)
{
	int number = pending;

	if (from_terminal)
		*from_terminal = pending_from_terminal;
	if (number)
		pending = 0;
	return number;
}
