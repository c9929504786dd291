#include "probe/trace/preemptors.h"

#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/bpf/loader.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define LOOK_EVERY_US 100000
#define STACK_SIZE (128 << 10)

struct preemptor {
	struct preemptors *all;
	int cpu;
	pthread_t thread;
	bool has_thread;
	int ring;
	struct ring_buffer *buffer;
	int failure; /* an errno, once it is ready */
	bool has_priority;
};

struct preemptors {
	int rings; /* the map */
	int stop; /* an eventfd */
	sem_t ready;
	char *online;
	gint64 next_look;
	int count;
	struct preemptor each[];
};

static bool pin(const struct preemptor *self)
{
	cpu_set_t *only = CPU_ALLOC(self->all->count);
	size_t size = CPU_ALLOC_SIZE(self->all->count);

	CPU_ZERO_S(size, only);
	CPU_SET_S(self->cpu, size, only);

	bool is_pinned = !sched_setaffinity(0, size, only);

	CPU_FREE(only);
	return is_pinned;
}

static int discard(void *context G_GNUC_UNUSED, void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 0;
}

/*
 * The ring must trigger by its edges. It is readable from the moment that a record is begun, and
 * this thread would otherwise spin, on the CPU that the writer needs to finish that.
 */
static bool open_ring(struct preemptor *self)
{
	self->ring = loader_ring(getpagesize(), NULL);
	self->buffer = self->ring < 0 ? NULL : ring_buffer__new(self->ring, discard, NULL, NULL);
	return self->buffer &&
	       !epoll_ctl(ring_buffer__epoll_fd(self->buffer), EPOLL_CTL_MOD, self->ring,
			  &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = self->ring } }) &&
	       !epoll_ctl(ring_buffer__epoll_fd(self->buffer), EPOLL_CTL_ADD, self->all->stop,
			  &(struct epoll_event){ EPOLLIN, { .fd = self->all->stop } }) &&
	       loader_insert(self->all->rings, &self->cpu, &self->ring, NULL);
}

/* Each enters its own ring, since that waits for a grace period, which they then share. */
static void *run(void *data)
{
	struct preemptor *self = data;
	struct epoll_event event = { .data.fd = -1 };

	pthread_setname_np(pthread_self(), "probe-preempt");
	self->failure = pin(self) && open_ring(self) ? 0 : errno ?: EINVAL;
	/* The lowest, so that it delays no real-time thread of anybody's. */
	self->has_priority = !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	sem_post(&self->all->ready);
	while (!self->failure && event.data.fd != self->all->stop) {
		epoll_wait(ring_buffer__epoll_fd(self->buffer), &event, 1, -1);
		ring_buffer__consume(self->buffer);
		/* A thread is unpinned when its CPU goes offline. */
		if (sched_getcpu() != self->cpu)
			pin(self);
	}
	return NULL;
}

/* Signals are for the other threads, and a new one inherits its mask. */
static bool spawn(struct preemptor *preemptor)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	preemptor->failure = 0;
	preemptor->ring = -1;

	int failure = pthread_create(&preemptor->thread, &attributes, run, preemptor);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (failure)
		preemptor->failure = failure;
	return preemptor->has_thread = !failure;
}

static void reap(struct preemptor *preemptor)
{
	if (!preemptor->has_thread)
		return;
	pthread_join(preemptor->thread, NULL);
	preemptor->has_thread = false;
	g_clear_pointer(&preemptor->buffer, ring_buffer__free);
	if (preemptor->ring >= 0)
		close(preemptor->ring);
}

/* `list` is as in sysfs: `0-3,8`. */
static bool is_listed(const char *list, int cpu)
{
	for (char *rest = (char *)list; rest && g_ascii_isdigit(*rest); rest += *rest == ',') {
		int64_t first = g_ascii_strtoll(rest, &rest, 10);
		int64_t last = *rest == '-' ? g_ascii_strtoll(rest + 1, &rest, 10) : first;

		if (first <= cpu && cpu <= last)
			return true;
	}
	return !list;
}

static void staff(struct preemptors *all)
{
	g_autoptr(GPtrArray) added = g_ptr_array_new();
	unsigned starting = 0, failed = 0;
	bool has_priority = true;
	int cause = 0;

	for (int cpu = 0; cpu < all->count; cpu++) {
		if (all->each[cpu].has_thread || !is_listed(all->online, cpu))
			continue;
		all->each[cpu] = (struct preemptor){ all, .cpu = cpu };
		g_ptr_array_add(added, &all->each[cpu]);
		starting += spawn(&all->each[cpu]);
	}
	while (starting)
		starting -= !sem_wait(&all->ready);
	for (guint i = 0; i < added->len; i++) {
		struct preemptor *each = added->pdata[i];

		has_priority &= each->failure || each->has_priority;
		if (!each->failure)
			continue;
		failed++;
		cause = each->failure;
		reap(each);
	}
	if (failed)
		report_warning(
			"a value in a vector register is a failed read on %u of the CPUs, where probe can have no thread: %s",
			failed,
			cause == EINVAL ? "they are outside its cpuset" : g_strerror(cause));
	if (!has_priority)
		report_warning(
			"a value in a vector register will often be a failed read, since probe's threads are denied real-time priority");
}

struct preemptors *preemptors_start(int *rings, GError **error)
{
	int count = get_nprocs_conf();

	if ((*rings = loader_rings(count, error)) < 0)
		return NULL;

	struct preemptors *all = g_malloc0(sizeof(*all) + count * sizeof(*all->each));

	all->rings = *rings;
	all->stop = eventfd(0, EFD_CLOEXEC);
	all->count = count;
	all->online = procs_online_cpus();
	sem_init(&all->ready, false, 0);
	staff(all);
	return all;
}

void preemptors_stop(struct preemptors *all)
{
	eventfd_write(all->stop, 1);
	for (int cpu = 0; cpu < all->count; cpu++)
		reap(&all->each[cpu]);
	sem_destroy(&all->ready);
	close(all->stop);
	close(all->rings);
	g_free(all->online);
	g_free(all);
}

void preemptors_keep_up(struct preemptors *all)
{
	if (g_get_monotonic_time() < all->next_look)
		return;

	g_autofree char *before = all->online;

	all->next_look = g_get_monotonic_time() + LOOK_EVERY_US;
	all->online = procs_online_cpus();
	if (g_strcmp0(before, all->online) != 0)
		staff(all);
}
