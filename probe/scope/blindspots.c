#include "probe/scope/blindspots.h"

#include "probe/base/procs.h"
#include "probe/bpf/record.h"
#include "tracefs/perf/sideband.h"

#include <fcntl.h>
#include <unistd.h>

enum stage {
	STAGE_OUT_OF_SCOPE,
	STAGE_RUNNING,
	STAGE_EXECUTING, /* it has yet to map its new program */
};

struct blindspots {
	struct sideband *sideband; /* NULL unless there are events for tasks */
	uint8_t *stages; /* by process. Pages that are never written take no memory */
	char *cpus; /* NULL unless there are events for CPUs */
	const char *doubt;
	uint64_t since; /* what came before the trace began does not matter */
	bool is_of_cgroup, has_stranger, misses_children;
};

struct blindspots *blindspots_new(bool by_task, bool by_cpu, const char *cgroup)
{
	int folder = by_task && cgroup ? open(cgroup, O_RDONLY | O_CLOEXEC) : -1;
	struct blindspots spots = { by_task ? sideband_open(folder) : NULL,
				    g_malloc0(RECORD_MAX_PIDS), by_cpu ? procs_online_cpus() : NULL,
				    .is_of_cgroup = folder >= 0 };

	if (folder >= 0)
		close(folder);
	if (by_task && !sideband_is_open(spots.sideband))
		spots.doubt = "the kernel does not tell probe which processes start and end";
	return g_memdup2(&spots, sizeof(spots));
}

void blindspots_free(struct blindspots *spots)
{
	sideband_close(spots->sideband);
	g_free(spots->stages);
	g_free(spots->cpus);
	g_free(spots);
}

static enum stage stage_of(const struct blindspots *spots, int pid)
{
	return pid > 0 && (unsigned)pid < RECORD_MAX_PIDS ? spots->stages[pid] : STAGE_OUT_OF_SCOPE;
}

static void set_stage(struct blindspots *spots, int pid, enum stage stage)
{
	if (pid > 0 && (unsigned)pid < RECORD_MAX_PIDS && spots->stages[pid] != stage)
		spots->stages[pid] = stage;
}

void blindspots_follow(struct blindspots *spots, const GArray *tids)
{
	for (guint i = 0; tids && i < tids->len; i++)
		set_stage(spots, g_array_index(tids, int, i), STAGE_RUNNING);
}

bool blindspots_follows(const struct blindspots *spots, int pid)
{
	return stage_of(spots, pid) != STAGE_OUT_OF_SCOPE;
}

void blindspots_expect(struct blindspots *spots, int pid)
{
	if (blindspots_follows(spots, pid))
		return;
	spots->has_stranger = true;
	spots->doubt = "a process joined the cgroup, and ran for a moment without its probes";
}

void blindspots_miss_children(struct blindspots *spots)
{
	spots->misses_children = true;
}

void blindspots_doubt(struct blindspots *spots, const char *why)
{
	spots->doubt = why;
}

void blindspots_forget(struct blindspots *spots, int pid)
{
	set_stage(spots, pid, STAGE_OUT_OF_SCOPE);
}

bool blindspots_take_stranger(struct blindspots *spots)
{
	bool had = spots->has_stranger;

	spots->has_stranger = false;
	return had;
}

/*
 * To drop a task's events, begin_new_exec() tells perf that it has exited, and does so before the
 * program is mapped. A process whose first thread exits may live on, so one is forgotten only when
 * its number is used again, unless that may happen unseen, outside the cgroup.
 */
static void take_event(struct blindspots *spots, const struct sideband_event *event)
{
	int actor = event->kind == SIDEBAND_FORK ? event->parent : event->pid;
	enum stage stage = stage_of(spots, actor);

	/* Such a child was listed and followed, whatever became of its parent. */
	if (event->kind == SIDEBAND_FORK && stage == STAGE_OUT_OF_SCOPE && spots->is_of_cgroup &&
	    event->time < spots->since)
		return;
	if (spots->is_of_cgroup && event->time >= spots->since)
		blindspots_expect(spots, actor);
	if (event->kind == SIDEBAND_FORK && stage != STAGE_OUT_OF_SCOPE && spots->misses_children)
		spots->doubt =
			"the process forked in a way that its symbols did not show, and the child has no probes";
	if (event->kind == SIDEBAND_EXIT && stage == STAGE_EXECUTING)
		spots->doubt =
			"the kernel drops the probes of a process that starts a set-ID program, as one did";
	if (stage != STAGE_OUT_OF_SCOPE)
		stage = event->kind == SIDEBAND_EXEC ? STAGE_EXECUTING : STAGE_RUNNING;
	if (spots->is_of_cgroup && event->kind == SIDEBAND_EXIT)
		stage = STAGE_OUT_OF_SCOPE;
	set_stage(spots, event->pid, stage);
}

void blindspots_start(struct blindspots *spots, uint64_t now)
{
	spots->since = now;
}

const char *blindspots_look(struct blindspots *spots, uint64_t horizon)
{
	g_autofree char *cpus = spots->cpus ? procs_online_cpus() : NULL;

	if (cpus && !g_str_equal(cpus, spots->cpus))
		spots->doubt = "a CPU went offline or came online, which only BPF follows";
	if (!spots->sideband)
		return spots->doubt;
	sideband_collect(spots->sideband);
	for (struct sideband_event *event; (event = sideband_next(spots->sideband, horizon));
	     g_free(event))
		take_event(spots, event);
	if (sideband_take_loss(spots->sideband) && !spots->doubt)
		spots->doubt = "programs started faster than probe could look for set-ID ones";
	return spots->doubt;
}
