/* A handler and not a mask, as a signal may go to any of the threads that read DWARF. */
#include "probe/base/interrupt.h"

#include <glib.h>
#include <signal.h>

static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
static struct sigaction before[G_N_ELEMENTS(signals)];
static volatile sig_atomic_t pending, pending_from_terminal;
static unsigned depth;

static void note(int number, siginfo_t *details, void *context G_GNUC_UNUSED)
{
	if (number == SIGPIPE)
		return;
	pending_from_terminal = number != SIGHUP && details->si_code == SI_KERNEL;
	pending = number;
}

void interrupt_catch(bool even_in_background)
{
	const struct sigaction action = { .sa_sigaction = note,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	if (depth++)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
		sigaction(signals[i], NULL, &before[i]);
		if (before[i].sa_handler != SIG_IGN || (signals[i] == SIGINT && even_in_background))
			sigaction(signals[i], &action, NULL);
	}
}

void interrupt_reset(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaction(signals[i], &before[i], NULL);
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
