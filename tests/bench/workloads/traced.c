/*
 * Starts a tracer on itself, and prints what that costs: the seconds until the first hit is shown,
 * the CPU seconds of both processes for a hit that is filtered out and for one that is printed, and
 * the tracer's peak KiB.
 *
 * usage: traced [--counted] TRACER [ARG...]     The argument PID stands for this process.
 * The tracer is to print `turn=N name=TEXT` for each call of step() whose turn is not negative.
 * With --counted it is to count the calls of getppid() and to print a line now and then, and only
 * the CPU seconds of such a call are printed.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A batch fits in the buffers of either tracer, and in the pipe, so nothing is lost. */
#define BATCH 1000
#define BATCHES 3
#define PIPE_SIZE (1 << 20)
#define PATIENCE_SECONDS 300

static volatile long sink;
static pid_t tracer;
static int output;

struct order {
	long number, turn;
};

void step(long turn, const char *name, const struct order *order);

__attribute__((noinline, weak)) void step(long turn, const char *name, const struct order *order)
{
	sink = turn + *name + order->number;
}

static double seconds(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now))
		err(1, "cannot read a clock");
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void start_tracer(char **words)
{
	static char pid[16];
	posix_spawn_file_actions_t actions;
	int ends[2];

	snprintf(pid, sizeof(pid), "%d", getpid());
	for (char **word = words; *word; word++)
		*word = strcmp(*word, "PID") == 0 ? pid : *word;
	if (!*words || pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK) ||
	    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE) < 0 ||
	    posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
	    posix_spawn(&tracer, words[0], &actions, NULL, words, environ))
		errx(1, "cannot start the tracer");
	close(ends[1]);
	output = ends[0];
}

/* How often `mark` is in the new output. A blocking read would have the tracer pay for wake-ups. */
static long count_marks(char mark)
{
	static char text[PIPE_SIZE];
	long count = 0;

	usleep(2000);

	ssize_t size = read(output, text, sizeof(text));

	if (!size)
		errx(1, "the tracer has ended");
	for (ssize_t i = 0; i < size; i++)
		count += text[i] == mark;
	return count;
}

/* Of the cheapest batch. */
static double cost_of_hit(long first_turn)
{
	double best = PATIENCE_SECONDS;
	clockid_t tracers;

	if (clock_getcpuclockid(tracer, &tracers))
		errx(1, "the tracer has no clock");
	for (int batch = 0; batch < BATCHES; batch++) {
		double before = seconds(tracers) + seconds(CLOCK_PROCESS_CPUTIME_ID);
		long due = first_turn < 0 ? 0 : BATCH, shown = 0;

		for (long turn = first_turn; turn < first_turn + BATCH; turn++)
			step(turn, "#anvil", &(struct order){ .turn = turn });

		double own = seconds(CLOCK_PROCESS_CPUTIME_ID);

		do
			shown += count_marks('#');
		while (shown < due);
		if (shown != due)
			errx(1, "%ld hits were printed, not %ld", shown, due);

		double cost = (own + seconds(tracers) - before) / BATCH;

		best = cost < best ? cost : best;
	}
	return best;
}

static int measure_counting(void)
{
	double best = PATIENCE_SECONDS;

	do
		sink = getppid();
	while (!count_marks('\n'));
	for (int batch = 0; batch < BATCHES; batch++) {
		double before = seconds(CLOCK_PROCESS_CPUTIME_ID);

		for (int turn = 0; turn < BATCH; turn++)
			sink = getppid();

		double cost = (seconds(CLOCK_PROCESS_CPUTIME_ID) - before) / BATCH;

		best = cost < best ? cost : best;
	}
	printf("%.9f\n", best);
	return kill(tracer, SIGINT) || waitpid(tracer, NULL, 0) != tracer;
}

int main(int argc, char **argv)
{
	double start = seconds(CLOCK_MONOTONIC);
	int counts = argc > 1 && strcmp(argv[1], "--counted") == 0;
	struct rusage usage;

	alarm(PATIENCE_SECONDS);
	start_tracer(argv + (argc > 0) + counts);
	if (counts)
		return measure_counting();
	do
		step(0, "early", &(struct order){ 0 });
	while (!count_marks('='));

	double first = seconds(CLOCK_MONOTONIC) - start;
	double printed = cost_of_hit(0), filtered = cost_of_hit(-BATCH);

	if (kill(tracer, SIGINT) || wait4(tracer, NULL, 0, &usage) != tracer)
		err(1, "cannot end the tracer");
	printf("%.9f %.9f %.9f %ld\n", first, filtered, printed, usage.ru_maxrss);
	return 0;
}
