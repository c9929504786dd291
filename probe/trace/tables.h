/* The maps that the BPF programs of one trace share. Each exists only if some site needs it. */
#pragma once

#include "probe/capture/capture.h"
#include "probe/handler/watchpoint.h"
#include "probe/trace/preemptors.h"

struct tables {
	struct environment environment; /* has the descriptors */
	/* These are mapped. All but the first may be NULL. */
	volatile struct globals *globals;
	uint8_t *tasks, *local_tasks;
	void *rules;
	uint64_t *verdicts;
	struct watch_slot *watches;
	size_t globals_size, watches_size;
	struct preemptors *preemptors; /* NULL unless a site reads a vector register */
	int cpu_clock; /* keeps its program attached */
};

void tables_init(struct tables *tables, const struct environment *environment);
void tables_clear(struct tables *tables);
/* Fills in the sizes, which programs need. `captures` are those that programs serve. */
void tables_measure(struct tables *tables, const GPtrArray *captures);
/* `tags` is how many captures the whole trace has. */
bool tables_open(struct tables *tables, const GPtrArray *captures, guint tags, GError **error);
bool tables_open_tasks(struct tables *tables, GError **error);
bool tables_open_watches(struct tables *tables, guint tags, GError **error);
