#include "tracefs/perf/samples.h"

#include <string.h>
#include <unistd.h>

#define STACK_BYTES 32768
#define TOTAL_RING_BYTES (8U << 20)
#define LARGE_RECORD_FACTOR 8
#define MIN_RING_BYTES (1U << 20)
#define MAX_RING_BYTES (16U << 20)
/* Without the period, a tracepoint that perf weights gives a sample for each unit of its weight. */
#define SAMPLE_TYPE                                                                                \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/* The forms of perf_event_open(2). */
struct sample_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time, id, period;
	uint64_t rest[];
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char comm[];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, lost;
};

struct cpu {
	struct perfring *ring;
	const struct perf_event_header *next; /* or NULL */
	uint64_t time;
	/* Of the last sample that it gave. */
	uint64_t id;
	uint32_t tid;
	int type;
};

struct samples {
	struct sample_options options;
	GPtrArray *rings;
	struct cpu *cpus;
	GPtrArray *ready; /* those that may have more in this pass */
	struct cpu *current; /* gave `record`, and has yet to move past it */
	struct record record;
	GHashTable *names; /* by thread */
	uint64_t horizon, taken, weight, dropped;
};

static size_t ring_size(const struct sample_options *options)
{
	size_t total =
		(size_t)TOTAL_RING_BYTES *
		(options->has_large_records || options->with_stacks ? LARGE_RECORD_FACTOR : 1);
	size_t share = total / (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 2);

	return 1U << (g_bit_storage(CLAMP(share, MIN_RING_BYTES, MAX_RING_BYTES)) - 1);
}

struct samples *samples_open(const struct sample_options *options, GError **error)
{
	struct perf_event_attr wanted = { .comm = options->needs_names,
					  .task = options->needs_names };
	GPtrArray *rings = perfring_open_all(wanted, -1, ring_size(options), error);

	if (!rings)
		return NULL;

	struct samples samples = { *options, rings, g_new0(struct cpu, rings->len),
				   g_ptr_array_new(),
				   .names = g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	for (guint i = 0; i < rings->len; i++)
		samples.cpus[i].ring = rings->pdata[i];
	return g_memdup2(&samples, sizeof(samples));
}

void samples_close(struct samples *samples)
{
	g_ptr_array_unref(samples->rings);
	g_ptr_array_unref(samples->ready);
	g_hash_table_unref(samples->names);
	g_free(samples->cpus);
	g_free(samples);
}

void samples_fill_in(const struct samples *samples, struct perf_event_attr *attributes)
{
	attributes->sample_period = 1;
	attributes->sample_type = SAMPLE_TYPE;
	attributes->sample_id_all = 1;
	if (!samples->options.with_stacks)
		return;
	attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attributes->exclude_callchain_user = 1;
	if (!samples->options.register_mask)
		return;
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes->sample_regs_user = samples->options.register_mask;
	attributes->sample_stack_user = STACK_BYTES;
}

const GPtrArray *samples_rings(const struct samples *samples)
{
	return samples->rings;
}

void samples_begin_pass(struct samples *samples, uint64_t horizon)
{
	samples->horizon = horizon;
	g_ptr_array_set_size(samples->ready, 0);
	for (guint i = 0; i < samples->rings->len; i++)
		g_ptr_array_add(samples->ready, &samples->cpus[i]);
}

static bool fill(struct cpu *cpu)
{
	if (cpu->next || !(cpu->next = perfring_peek(cpu->ring)))
		return cpu->next;
	/* What the ring's own event reports ends in its time. A loss needs none. */
	if (cpu->next->type == PERF_RECORD_SAMPLE)
		cpu->time = ((const struct sample_record *)cpu->next)->time;
	else if (cpu->next->type == PERF_RECORD_COMM || cpu->next->type == PERF_RECORD_FORK ||
		 cpu->next->type == PERF_RECORD_EXIT)
		memcpy(&cpu->time, (const char *)cpu->next + cpu->next->size - sizeof(cpu->time),
		       sizeof(cpu->time));
	return true;
}

static struct cpu *find_earliest(struct samples *samples)
{
	struct cpu *earliest = NULL;

	for (guint left = samples->ready->len; left--;) {
		struct cpu *cpu = samples->ready->pdata[left];

		if (!fill(cpu) || cpu->time > samples->horizon)
			g_ptr_array_remove_index_fast(samples->ready, left);
		else if (!earliest || cpu->time < earliest->time)
			earliest = cpu;
	}
	return earliest;
}

static const char *name_of(struct samples *samples, uint32_t tid)
{
	char *name = g_hash_table_lookup(samples->names, GUINT_TO_POINTER(tid));
	g_autofree char *path = name ? NULL : g_strdup_printf("/proc/%u/comm", tid);

	if (name)
		return name;
	if (g_file_get_contents(path, &name, NULL, NULL))
		name[strcspn(name, "\n")] = '\0';
	name = name ?: g_strdup(tid ? "<...>" : "<idle>");
	g_hash_table_insert(samples->names, GUINT_TO_POINTER(tid), name);
	return name;
}

static void take_notice(struct samples *samples, const struct perf_event_header *header)
{
	const struct comm_record *comm = (const void *)header;
	const struct task_record *task = (const void *)header;

	if (header->type == PERF_RECORD_LOST)
		samples->dropped += ((const struct lost_record *)header)->lost;
	else if (header->type == PERF_RECORD_COMM)
		g_hash_table_insert(samples->names, GUINT_TO_POINTER(comm->tid),
				    g_strdup(comm->comm));
	else if (header->type == PERF_RECORD_FORK)
		g_hash_table_insert(samples->names, GUINT_TO_POINTER(task->tid),
				    g_strdup(name_of(samples, task->parent_tid)));
	else if (header->type == PERF_RECORD_EXIT)
		g_hash_table_remove(samples->names, GUINT_TO_POINTER(task->tid));
}

static const uint64_t *read_callchain(const uint64_t *at, struct stack_sample *stack)
{
	const uint64_t *end = at + 1 + *at;

	/* A marker of its context comes first. */
	for (stack->kernel = at + 1;
	     stack->kernel < end && *stack->kernel >= (uint64_t)PERF_CONTEXT_MAX;)
		stack->kernel++;
	stack->kernel_count = end - stack->kernel;
	return end;
}

static void read_user_state(const struct sample_options *options, const uint64_t *at,
			    struct stack_sample *stack)
{
	if (*at++ == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	stack->registers = at;
	stack->register_order = options->register_order;
	at += __builtin_popcountll(options->register_mask);
	/* After the room for the stack comes how much of it is filled. */
	stack->windows->memory = (const uint8_t *)(at + 1);
	stack->windows->size = *at ? at[1 + *at / sizeof(*at)] : 0;
}

static void read_sample(struct samples *samples, const struct cpu *cpu, struct record *record)
{
	const struct sample_record *sample = (const void *)cpu->next;
	const uint64_t *at = sample->rest;
	struct common_fields common;
	uint32_t size;

	*record = (struct record){ .time = sample->time, .cpu = cpu->ring->cpu };
	if (samples->options.with_stacks)
		at = read_callchain(at, &record->stack);
	memcpy(&size, at, sizeof(size));
	record->data = (const uint8_t *)at + sizeof(size);
	record->size = size;
	record->stack.may_have_user = !samples->options.register_mask;
	if (samples->options.with_stacks && samples->options.register_mask)
		read_user_state(&samples->options, at + (sizeof(size) + size) / sizeof(*at),
				&record->stack);
	memcpy(&common, record->data, sizeof(common));
	record->type = common.type;
	record->pid = common.pid;
	/* perf numbers threads as this process does, which in a container is another way. */
	record->tgid = sample->tid == (uint32_t)common.pid	   ? (int)sample->pid
		       : sample->tid && sample->tid == sample->pid ? common.pid
								   : 0;
	/* Of a task that has been reaped, perf knows no number any more. */
	record->thread = (int)sample->tid < 0 ? (samples->options.is_in_namespace ? 0 : common.pid)
					      : (int)sample->tid;
	record->process = MAX((int)sample->pid, 0);
	record->comm = samples->options.needs_names ? name_of(samples, sample->tid) : NULL;
}

/*
 * A thread that is born while its process is being attached to can inherit an event, and then be
 * given one of its own too. Each of its hits then comes twice in a row, from different events.
 */
static bool is_echo(struct cpu *cpu, const struct record *record)
{
	const struct sample_record *sample = (const void *)cpu->next;

	if (sample->tid == cpu->tid && record->type == cpu->type && sample->id != cpu->id)
		return true;
	cpu->id = sample->id;
	cpu->tid = sample->tid;
	cpu->type = record->type;
	return false;
}

const struct record *samples_next(struct samples *samples)
{
	for (struct cpu *cpu = samples->current;;) {
		if (cpu)
			perfring_pop(cpu->ring, g_steal_pointer(&cpu->next));
		cpu = samples->current = find_earliest(samples);
		if (!cpu)
			return NULL;
		if (cpu->next->type != PERF_RECORD_SAMPLE) {
			take_notice(samples, cpu->next);
			continue;
		}
		samples->taken++;
		samples->weight += ((const struct sample_record *)cpu->next)->period;
		read_sample(samples, cpu, &samples->record);
		if (!is_echo(cpu, &samples->record))
			return &samples->record;
	}
}

uint64_t samples_missing(const struct samples *samples, uint64_t counted)
{
	uint64_t missing = counted - MIN(counted, samples->weight);

	/* Where hits have weights, the difference says only that there is one. */
	return samples->weight == samples->taken ? missing : MIN(missing, 1);
}

uint64_t samples_dropped(const struct samples *samples)
{
	return samples->dropped;
}
