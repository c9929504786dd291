#include "probe/trace/witness.h"

#include "dwarf/base/failure.h"
#include "probe/bpf/loader.h"
#include "probe/bpf/program.h"
#include "tracefs/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

/* A hit runs its program and its witness in one go, in far less time than this. */
#define SETTLE_US 200

struct witnesses {
	GArray *links; /* of int */
	int program;
	uint64_t runs, witnessed; /* at the start */
};

struct witnesses *witness_new(void)
{
	return g_memdup2(
		&(struct witnesses){ g_array_new(false, false, sizeof(int)), .program = -1 },
		sizeof(struct witnesses));
}

void witness_free(struct witnesses *witnesses)
{
	for (guint i = 0; i < witnesses->links->len; i++)
		close(g_array_index(witnesses->links, int, i));
	if (witnesses->program >= 0)
		close(witnesses->program);
	g_array_unref(witnesses->links);
	g_free(witnesses);
}

/* No program makes a system call, and those have no raw tracepoint each. */
bool witness_is_needed(const struct existing *tracepoint)
{
	return !existing_is_system_call(tracepoint) && features_has_quirk(QUIRK_SKIPS_UNCOUNTED);
}

bool witness_add(struct witnesses *witnesses, const struct environment *environment,
		 const struct existing *tracepoint, GError **error)
{
	if (witnesses->program < 0) {
		g_auto(assembler) code = assembler_new();

		program_emit_witness(&code, environment);
		witnesses->program = loader_load(&code, BPF_PROG_TYPE_RAW_TRACEPOINT, false, error);
		if (witnesses->program < 0)
			return false;
	}

	int link = bpf_raw_tracepoint_open(tracepoint->name, witnesses->program);

	if (link < 0)
		return fail(error, "cannot attach to %s:%s: %s\n--engine=tracefs does without BPF",
			    tracepoint->group, tracepoint->name, g_strerror(errno));
	g_array_append_val(witnesses->links, link);
	return true;
}

/* The runs are counted over the longer time, so that no hit in flight looks like a skipped one. */
void witness_start(struct witnesses *witnesses, const volatile struct globals *globals)
{
	witnesses->runs = globals->witnessed_runs;
	if (witnesses->links->len)
		g_usleep(SETTLE_US);
	witnesses->witnessed = globals->witnessed;
}

uint64_t witness_stop(const struct witnesses *witnesses, const volatile struct globals *globals)
{
	uint64_t hits = globals->witnessed - witnesses->witnessed;

	if (witnesses->links->len)
		g_usleep(SETTLE_US);

	uint64_t runs = globals->witnessed_runs - witnesses->runs;

	return hits - MIN(hits, runs);
}
