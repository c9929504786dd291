/* Calls a small function so many times, and prints what each call took, in seconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noipa)) static long work(long turn)
{
	return turn * sink;
}

__attribute__((noipa)) long step(long turn)
{
	sink = work(turn) + turn;
	return turn;
}

int main(int argc, char **argv)
{
	long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long turn = 0; turn < calls; turn++)
		step(turn);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("each call: %.9f\n",
	       ((double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9) /
		       (double)calls);
	return 0;
}
