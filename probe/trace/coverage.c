#include "probe/trace/coverage.h"

#include "dwarf/base/failure.h"
#include "probe/base/cgroups.h"
#include "probe/scope/anchor.h"
#include "probe/scope/members.h"

struct coverage {
	const char *cgroup;
	uint64_t cgroup_id;
	struct anchors *anchors; /* NULL but for a command or -p */
	struct members *members; /* NULL but for uprobes in a cgroup */
	struct blindspots *spots;
	const char *why_blind; /* or NULL */
	bool has_gaps; /* in which some process may have been without its probes */
};

struct coverage *coverage_new(const struct trace_request *request, const struct choice *choice,
			      GArray *uprobes, bool has_links, const struct stream *clock,
			      GError **error)
{
	const char *planted = uprobes->len ? request->cgroup : NULL;
	bool is_scoped = request_is_scoped(request);
	bool by_task =
		planted || (is_scoped && (uprobes->len || has_links || choice->reads_by_cpu));
	struct coverage *coverage = g_new(struct coverage, 1);

	*coverage = (struct coverage){ request->cgroup, choice->environment.cgroup,
				       is_scoped ? anchors_new(uprobes, clock) : NULL,
				       .spots = blindspots_new(by_task, choice->reads_by_cpu,
							       planted) };
	if (has_links)
		blindspots_miss_children(coverage->spots);
	if (!planted ||
	    (coverage->members = members_new(planted, uprobes, coverage->spots, clock, error)))
		return coverage;
	coverage_free(coverage);
	return NULL;
}

void coverage_free(struct coverage *coverage)
{
	coverage_release(coverage);
	blindspots_free(coverage->spots);
	g_free(coverage);
}

bool coverage_follow(struct coverage *coverage, const GArray *tids, GError **error)
{
	blindspots_follow(coverage->spots, tids);
	return !coverage->anchors || anchors_follow(coverage->anchors, tids, error);
}

bool coverage_add(struct coverage *coverage, int uprobe, GError **error)
{
	if (coverage->anchors)
		anchors_add(coverage->anchors, uprobe);
	return !coverage->members || members_add(coverage->members, uprobe, error);
}

void coverage_start(struct coverage *coverage, uint64_t now)
{
	blindspots_start(coverage->spots, now);
}

bool coverage_keep_up(struct coverage *coverage, uint64_t horizon, GError **error)
{
	coverage->why_blind = blindspots_look(coverage->spots, horizon);
	/* One that is made again has another id, which the programs do not know. */
	if (coverage->cgroup && cgroups_id(coverage->cgroup) != coverage->cgroup_id)
		return fail(
			error,
			"the trace has ended, as %s was removed\nto trace a service across a restart, name a cgroup above its own",
			coverage->cgroup);
	return !coverage->members || members_keep_up(coverage->members, error);
}

static void close_anchors(struct coverage *coverage)
{
	coverage->has_gaps |=
		coverage->anchors && !anchors_close(g_steal_pointer(&coverage->anchors));
}

void coverage_stop(struct coverage *coverage, uint64_t end)
{
	if (coverage->members)
		members_look_last(coverage->members);
	coverage->why_blind = blindspots_look(coverage->spots, end);
	close_anchors(coverage);
}

void coverage_release(struct coverage *coverage)
{
	close_anchors(coverage);
	coverage->has_gaps |=
		coverage->members && !members_close(g_steal_pointer(&coverage->members));
}

const char *coverage_doubt(const struct coverage *coverage)
{
	if (coverage->why_blind)
		return coverage->why_blind;
	return coverage->has_gaps || (coverage->anchors && anchors_are_in_doubt(coverage->anchors))
		       ? "processes forked and ended faster than probe could follow"
		       : NULL;
}
