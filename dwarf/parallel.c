#include "dwarf/parallel.h"

#include "dwarf/progress.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define BYTES_PER_WORKER (256 << 10)
#define STACK_SIZE (1 << 20)
#define PROGRESS_INTERVAL_US 100000

struct queue {
	parallel_job run;
	void *data;
	size_t jobs;
	atomic_size_t next, done;
};

/* GLib's threads would do, but ThreadSanitizer cannot see how they synchronise. */
struct worker {
	pthread_t thread;
	struct queue *queue;
	unsigned number;
};

static void *work(void *data)
{
	struct worker *worker = data;
	struct queue *queue = worker->queue;

	for (size_t job; (job = queue->next++) < queue->jobs; queue->done++)
		queue->run(queue->data, job, worker->number);
	return NULL;
}

static unsigned count_workers(size_t jobs, uint64_t bytes)
{
	uint64_t useful = MIN(jobs, bytes / BYTES_PER_WORKER);
	uint64_t cores = PARALLEL_MAX_WORKERS;
	cpu_set_t allowed;

	if (useful && sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		cores = MIN(cores, (uint64_t)CPU_COUNT(&allowed));
	return MIN(useful, cores);
}

static void await(struct worker *worker, const char *activity)
{
	const struct queue *queue = worker->queue;

	for (;;) {
		int64_t until = g_get_real_time() + PROGRESS_INTERVAL_US;
		struct timespec deadline = { until / G_USEC_PER_SEC,
					     until % G_USEC_PER_SEC * 1000 };

		if (pthread_timedjoin_np(worker->thread, NULL, &deadline) != ETIMEDOUT)
			return;
		progress_update(activity, (double)queue->done / (double)queue->jobs);
	}
}

void parallel_run(parallel_job run, void *data, size_t jobs, uint64_t bytes, const char *activity)
{
	struct queue queue = { .run = run, .data = data, .jobs = jobs };
	struct worker workers[PARALLEL_MAX_WORKERS];
	unsigned wanted = count_workers(jobs, bytes), started = 0;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (; started < wanted; started++) {
		workers[started] = (struct worker){ .queue = &queue, .number = started };
		if (pthread_create(&workers[started].thread, &attributes, work, &workers[started]))
			break;
	}
	pthread_attr_destroy(&attributes);
	if (started)
		progress_update(activity, 0);
	else
		work(&(struct worker){ .queue = &queue });
	for (unsigned i = 0; i < started; i++)
		await(&workers[i], activity);
}
