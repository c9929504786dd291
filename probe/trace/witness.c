#include "probe/trace/witness.h"

#include "dwarf/base/failure.h"
#include "probe/bpf/loader.h"
#include "probe/handler/program.h"
#include "tracefs/features.h"

#include <unistd.h>

#define SAMPLES 1000

struct witnesses {
	GArray *links; /* of int */
	int64_t lead; /* of the runs over the hits, at the start */
};

struct witnesses *witness_new(void)
{
	struct witnesses *witnesses = g_new0(struct witnesses, 1);

	witnesses->links = g_array_new(false, false, sizeof(int));
	return witnesses;
}

void witness_free(struct witnesses *witnesses)
{
	for (guint i = 0; i < witnesses->links->len; i++)
		close(g_array_index(witnesses->links, int, i));
	g_array_unref(witnesses->links);
	g_free(witnesses);
}

/* No program makes a system call, and those have no raw tracepoint each. */
bool witness_is_needed(const struct existing *tracepoint)
{
	return tracepoint->layout && !existing_is_system_call(tracepoint) &&
	       features_has_quirk(QUIRK_SKIPS_UNCOUNTED);
}

bool witness_add(struct witnesses *witnesses, const struct environment *environment,
		 const struct existing *tracepoint, GError **error)
{
	g_auto(assembler) code = assembler_new();

	/* A tracepoint that is traced twice takes no program twice, so each has its own. */
	program_emit_witness(&code, environment);

	int link = loader_attach_raw(&code, tracepoint->name, error);

	if (link < 0) {
		failure_hint(error, "--engine=tracefs does without BPF");
		return false;
	}
	g_array_append_val(witnesses->links, link);
	return true;
}

/* A hit runs its program first, so any that is under way only adds to the lead. */
static int64_t lead_of(const volatile struct globals *globals)
{
	int64_t least = INT64_MAX;

	for (unsigned i = 0; i < SAMPLES; i++) {
		uint64_t hits = globals->witnessed;
		int64_t lead = (int64_t)(globals->witnessed_runs - hits);

		least = MIN(least, lead);
	}
	return least;
}

void witness_start(struct witnesses *witnesses, const volatile struct globals *globals)
{
	witnesses->lead = lead_of(globals);
}

uint64_t witness_skipped(const struct witnesses *witnesses, const volatile struct globals *globals)
{
	int64_t lag = witnesses->lead - lead_of(globals);

	return MAX(lag, 0);
}
