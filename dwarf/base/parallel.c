#include "dwarf/base/parallel.h"

#include "dwarf/base/progress.h"

#include <errno.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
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

/* Signals are left to the main thread, which blocks them while it changes the kernel. */
static bool start_thread(pthread_t *thread, const cpu_set_t *cores, void *(*run)(void *),
			 void *data)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (cores)
		pthread_attr_setaffinity_np(&attributes, sizeof(*cores), cores);

	bool started = !pthread_attr_setsigmask_np(&attributes, &all) &&
		       !pthread_create(thread, &attributes, run, data);

	pthread_attr_destroy(&attributes);
	return started;
}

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

	for (; started < wanted; started++) {
		workers[started] = (struct worker){ .queue = &queue, .number = started };
		if (!start_thread(&workers[started].thread, NULL, work, &workers[started]))
			break;
	}
	if (started)
		progress_update(activity, 0);
	else
		work(&(struct worker){ .queue = &queue });
	for (unsigned i = 0; i < started; i++)
		await(&workers[i], activity);
}

static void *run_task(void *data)
{
	const struct parallel_task *task = data;

	task->run(task->data);
	return NULL;
}

void parallel_start(struct parallel_task *task, void (*run)(void *data), void *data)
{
	cpu_set_t others;

	/* Left to itself, the scheduler often has a short task take turns with the caller. */
	bool has_others =
		sched_getaffinity(0, sizeof(others), &others) == 0 && CPU_COUNT(&others) > 1;

	CPU_CLR(sched_getcpu(), &others);
	*task = (struct parallel_task){ .run = run, .data = data };
	task->has_thread = start_thread(&task->thread, has_others ? &others : NULL, run_task, task);
	if (!task->has_thread)
		run(data);
}

void parallel_await(struct parallel_task *task)
{
	if (task->has_thread)
		pthread_join(task->thread, NULL);
	task->has_thread = false;
}
