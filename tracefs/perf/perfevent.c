#include "tracefs/perf/perfevent.h"

#include "tracefs/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The kernel's own, which has no name outside it. */
#define ENOTSUPP 524
#define EVERYBODY (-1)

struct perfevent {
	struct perf_event_attr attributes;
	const struct samples *samples;
	char *filter;
	GArray *fds, *tids; /* of int */
	enum perfevent_use use;
};

struct perfevent *perfevent_new(int type, enum perfevent_use use, const struct samples *samples,
				const char *filter)
{
	struct perfevent event = {
		{ .type = PERF_TYPE_TRACEPOINT, .config = type, .disabled = 1 },
		use == PERFEVENT_SAMPLE ? samples : NULL,
		g_strdup(filter),
		g_array_new(FALSE, FALSE, sizeof(int)),
		g_array_new(FALSE, FALSE, sizeof(int)),
		use,
	};

	if (event.samples)
		samples_fill_in(samples, &event.attributes);
	return g_memdup2(&event, sizeof(event));
}

struct perfevent *perfevent_new_timer(uint64_t period)
{
	struct perfevent *event =
		perfevent_new(PERF_COUNT_SW_CPU_CLOCK, PERFEVENT_INTERRUPT, NULL, NULL);

	event->attributes.type = PERF_TYPE_SOFTWARE;
	event->attributes.sample_period = period;
	event->attributes.exclude_idle = true;
	return event;
}

struct perfevent *perfevent_new_breakpoint(uint64_t address, unsigned size)
{
	struct perfevent *event = perfevent_new(0, PERFEVENT_INTERRUPT, NULL, NULL);

	event->attributes.type = PERF_TYPE_BREAKPOINT;
	event->attributes.sample_period = 1;
	event->attributes.bp_addr = address;
	event->attributes.bp_type = size ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
	event->attributes.bp_len = size ?: sizeof(long);
	return event;
}

void perfevent_close(struct perfevent *event)
{
	for (guint left = event->fds->len; left--;)
		close(g_array_index(event->fds, int, left));
	g_array_unref(event->fds);
	g_array_unref(event->tids);
	g_free(event->filter);
	g_free(event);
}

bool perfevent_explain(GError **error)
{
	int cause = errno;
	struct rlimit files;

	if (cause == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
		return refuse(error,
			      "attaching takes more open files than the limit of %" PRIu64
			      " allows\nraise it with `ulimit -n`",
			      (uint64_t)files.rlim_cur);
	if (cause == ENOSPC)
		return refuse(
			error,
			"the processor has no debug register left\nmost have four, of which a debugger may hold some");
	if (cause == EACCES || cause == EPERM)
		return refuse(
			error,
			"the kernel does not allow perf events here: %s\nrun probe as root, and in a container with CAP_SYS_ADMIN",
			g_strerror(cause));
	return refuse(error, "the kernel would not enable the probes: %s",
		      cause == ENOTSUPP ? "it cannot probe one of the instructions"
					: g_strerror(cause));
}

/* Returns the descriptor, which `event` keeps; or -1, with the cause in errno. */
static int open_one(struct perfevent *event, int tid, int cpu, bool inherits)
{
	struct perf_event_attr attributes = event->attributes;

	attributes.inherit = inherits && tid != EVERYBODY;

	int fd = perfring_open_event(attributes, tid, cpu);

	if (fd >= 0)
		g_array_append_val(event->fds, fd);
	return fd;
}

static bool start_one(struct perfevent *event, int tid, int cpu, const struct perfring *ring)
{
	int fd = open_one(event, tid, cpu, true);

	/* The thread has ended, or the CPU is offline. */
	if (fd < 0)
		return errno == ESRCH || errno == ENODEV;
	return event->use == PERFEVENT_PLANT ||
	       ((!ring || !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)) &&
		(!event->filter || !ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter)) &&
		!ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
}

/* An event that is inherited can write to a ring only if it keeps to one CPU. */
static bool follow(struct perfevent *event, int tid, GError **error)
{
	const GPtrArray *rings = event->samples ? samples_rings(event->samples) : NULL;
	bool is_done = true;

	g_array_append_val(event->tids, tid);
	for (guint i = 0; is_done && rings && i < rings->len; i++)
		is_done = start_one(event, tid, ((struct perfring *)rings->pdata[i])->cpu,
				    rings->pdata[i]);
	if (!rings && tid != EVERYBODY)
		is_done = start_one(event, tid, -1, NULL);
	for (int cpu = 0; is_done && event->use == PERFEVENT_COUNT && tid == EVERYBODY &&
			  cpu < sysconf(_SC_NPROCESSORS_CONF);
	     cpu++)
		is_done = start_one(event, tid, cpu, NULL);
	return is_done || perfevent_explain(error);
}

bool perfevent_follow(struct perfevent *event, const GArray *tids, GError **error)
{
	for (guint i = 0; tids && i < tids->len; i++)
		if (!follow(event, g_array_index(tids, int, i), error))
			return false;
	return tids || follow(event, EVERYBODY, error);
}

/* In a forked child, and after exec, the address is that of another variable. */
bool perfevent_run_in(struct perfevent *event, int program, const GArray *tids, GError **error)
{
	guint count = tids ? tids->len : sysconf(_SC_NPROCESSORS_CONF);

	event->attributes.inherit_thread = event->attributes.remove_on_exec = tids != NULL;
	for (guint i = 0; i < count; i++) {
		int fd = tids ? open_one(event, g_array_index(tids, int, i), -1, true)
			      : open_one(event, EVERYBODY, (int)i, false);

		if (fd < 0 ? errno != ENODEV && errno != ESRCH
			   : ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ||
				     ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			return perfevent_explain(error);
	}
	return true;
}

bool perfevent_signal(struct perfevent *event, int tid, int signal, GError **error)
{
	int fd = open_one(event, tid, -1, false);

	return (fd >= 0 && !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) &&
		!fcntl(fd, F_SETSIG, signal) && !fcntl(fd, F_SETFL, O_ASYNC) &&
		!ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)) ||
	       perfevent_explain(error);
}

/*
 * The program belongs to the trace event, and so runs for every thread that the probe is planted
 * in. Linux 6.12 detaches it when an inherited copy of its perf event ends, so it gets one of its
 * own.
 */
bool perfevent_run(struct perfevent *event, int program, GError **error)
{
	if (event->use == PERFEVENT_INTERRUPT)
		return perfevent_run_in(event, program, NULL, error);
	for (guint i = 0; i < event->tids->len; i++) {
		int tid = g_array_index(event->tids, int, i);
		int fd = open_one(event, tid, tid == EVERYBODY ? sched_getcpu() : -1, false);

		if (fd >= 0 || errno != ESRCH)
			return (fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program)) ||
			       perfevent_explain(error);
	}
	return true;
}

uint64_t perfevent_stop(struct perfevent *event)
{
	uint64_t total = 0, count;

	for (guint i = 0; i < event->fds->len; i++) {
		int fd = g_array_index(event->fds, int, i);

		if (!ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) &&
		    read(fd, &count, sizeof(count)) == sizeof(count))
			total += count;
	}
	return total;
}
