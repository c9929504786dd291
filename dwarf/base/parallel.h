/* Work on other threads: numbered jobs on all cores, or one task beside the caller. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PARALLEL_MAX_WORKERS 16

/* Each worker gets its jobs in rising order. `worker` is below PARALLEL_MAX_WORKERS. */
typedef void (*parallel_job)(void *data, size_t job, unsigned worker);

/*
 * The caller reports progress until all are done. `bytes` is about how much input the jobs have in
 * all: little work is not worth a thread.
 */
void parallel_run(parallel_job run, void *data, size_t jobs, uint64_t bytes, const char *activity);

struct parallel_task {
	void (*run)(void *data);
	void *data;
	pthread_t thread;
	bool has_thread;
};

/* Without a thread to be had, this runs the task itself. */
void parallel_start(struct parallel_task *task, void (*run)(void *data), void *data);
void parallel_await(struct parallel_task *task);
