/*
 * Prints the seconds that each span or call took.
 *
 * usage: spanned spans COUNT AT_ONCE    So many begin before the first of them ends.
 *        spanned calls COUNT            Each runs 9 million instructions, and sleeps for 1 ms.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static long work(long turn)
{
	return turn * sink;
}

__attribute__((noipa)) void begin(long ticket)
{
	sink = work(ticket) + ticket;
}

__attribute__((noipa)) void end(long ticket)
{
	sink = work(ticket) - ticket;
}

__attribute__((noipa)) void serve(void)
{
	for (long turn = 0; turn < 1000000; turn++)
		sink = work(turn);
	usleep(1000);
	sink = 0;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	long count = strtol(argv[2], NULL, 10), at_once = argc > 3 ? strtol(argv[3], NULL, 10) : 1;

	/* A profiler reads debug info at its first samples, which is no cost of a call. */
	for (long call = 0; strcmp(argv[1], "calls") == 0 && call < count; call++)
		serve();

	double start = now();

	for (long first = 0; first < count; first += at_once) {
		if (strcmp(argv[1], "calls") == 0) {
			serve();
			continue;
		}
		for (long ticket = first; ticket < first + at_once; ticket++)
			begin(ticket);
		for (long ticket = first; ticket < first + at_once; ticket++)
			end(ticket);
	}
	printf("each: %.9f\n", (now() - start) / (double)count);
	return 0;
}
