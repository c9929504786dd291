/* Runs numbered jobs on several cores, while the calling thread reports progress. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PARALLEL_MAX_WORKERS 16

/* Each worker gets its jobs in rising order. `worker` is below PARALLEL_MAX_WORKERS. */
typedef void (*parallel_job)(void *data, size_t job, unsigned worker);

/* `bytes` is about how much input the jobs have in all: little work is not worth a thread. */
void parallel_run(parallel_job run, void *data, size_t jobs, uint64_t bytes, const char *activity);
