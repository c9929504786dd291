#include "probe/trace/watchpoints.h"

#include "probe/base/procs.h"
#include "probe/memory/snapshot.h"
#include "tracefs/features.h"
#include "tracefs/perf/perfevent.h"

#include <inttypes.h>

#define MAX_ROUNDS 8
#define LOOK_EVERY_US 50000

struct watchpoint {
	const struct global *global;
	int program;
	volatile struct watch_slot *slot;
	struct perfevent *perf; /* NULL unless it is armed */
};

struct watchpoints {
	GArray *each;
	char *cpus; /* those that were online, if any is the kernel's */
	gint64 next_look;
	const char *doubt;
	uint64_t skipped;
};

struct watchpoints *watchpoints_new(void)
{
	struct watchpoints all = { .each = g_array_new(false, false, sizeof(struct watchpoint)) };

	return g_memdup2(&all, sizeof(all));
}

void watchpoints_free(struct watchpoints *all)
{
	watchpoints_disarm(all);
	g_array_unref(all->each);
	g_free(all);
}

void watchpoints_add(struct watchpoints *all, const struct existing *event, int program,
		     volatile struct watch_slot *slot)
{
	g_array_append_vals(all->each,
			    &((struct watchpoint){ event->watched, program, slot, NULL }), 1);
}

static struct watchpoint *watchpoint_at(const struct watchpoints *all, guint position)
{
	return &g_array_index(all->each, struct watchpoint, position);
}

static bool is_user(const struct watchpoint *watchpoint)
{
	return watchpoint->global->site.binary->kind == BINARY_USER;
}

bool watchpoints_need_command(const struct watchpoints *all)
{
	for (guint i = 0; i < all->each->len; i++)
		if (is_user(watchpoint_at(all, i)) && !watchpoint_at(all, i)->global->pid)
			return true;
	return false;
}

/* The reads of a snapshot. */
enum {
	AT_ADDRESS,
	AT_VALUE,
	AT_BIAS,
	AT_COUNT
};

/* The error completes "it ...". */
static bool fill_slot(const struct watchpoint *watchpoint, struct reader *snapshot, GError **error)
{
	const struct value *variable = watchpoint->global->field->value;
	unsigned size = variable->type->size, word = snapshot->where.binary->machine->word_size;
	g_autoptr(value) origin = value_address(0);
	const struct read reads[] = { { READ_NUMBER, variable->left, .size = word },
				      { READ_NUMBER, variable, .size = size },
				      { READ_NUMBER, origin, .size = sizeof(uint64_t) } };
	struct reading readings[AT_COUNT] = { 0 };

	/* The kernel's programs find its addresses by themselves. */
	for (int i = 0; i < (is_user(watchpoint) ? AT_COUNT : AT_BIAS); i++)
		if (read_add(snapshot, reads[i], error) < 0)
			return false;
	snapshot->unpack(snapshot, NULL, readings);
	if (!readings[AT_VALUE].is_read)
		return fail(error, "is behind a pointer that is not valid %s",
			    watchpoint->global->pid || !is_user(watchpoint)
				    ? "now"
				    : "as the command starts\nlet it run, and name it with -p");
	if (readings[AT_ADDRESS].number % size)
		return fail(error,
			    "is at 0x%" PRIx64
			    ", and the processor watches %u bytes only at a multiple of %u",
			    readings[AT_ADDRESS].number, size, size);
	watchpoint->slot->address = readings[AT_ADDRESS].number;
	watchpoint->slot->bias = readings[AT_BIAS].number;
	return true;
}

/* A pointer on the way may lead elsewhere by now. */
static void take_initial(volatile struct watch_slot *slot, struct reader *snapshot)
{
	struct reading readings[AT_COUNT] = { 0 };

	snapshot->unpack(snapshot, NULL, readings);
	slot->initial = readings[AT_VALUE].number;
	slot->has_initial =
		readings[AT_VALUE].is_read && readings[AT_ADDRESS].number == slot->address;
}

static GArray *threads_of(int pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);

	return procs_numbers_in(folder);
}

static bool has_new_thread(int pid, const GArray *known)
{
	g_autoptr(GArray) now = threads_of(pid);
	g_autoptr(GHashTable) set = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < known->len; i++)
		g_hash_table_add(set, GINT_TO_POINTER(g_array_index(known, int, i)));
	for (guint i = 0; i < now->len; i++)
		if (!g_hash_table_contains(set, GINT_TO_POINTER(g_array_index(now, int, i))))
			return true;
	return false;
}

/*
 * A thread that starts meanwhile may or may not inherit the watchpoint, and with one more it would
 * give each hit twice. So all begins again, and closing an event takes its copies away too.
 */
static bool arm(struct watchpoints *all, struct watchpoint *watchpoint, int pid, GError **error)
{
	for (unsigned round = 0; round < MAX_ROUNDS; round++) {
		g_autoptr(GArray) threads = pid ? threads_of(pid) : NULL;

		g_clear_pointer(&watchpoint->perf, perfevent_close);
		watchpoint->slot->runs = watchpoint->slot->has_last = 0;
		watchpoint->perf = perfevent_new_breakpoint(
			watchpoint->slot->address, watchpoint->global->field->value->type->size);
		if (!perfevent_run_in(watchpoint->perf, watchpoint->program, threads, error)) {
			g_prefix_error(error,
				       "cannot watch '%s': ", watchpoint->global->field->text);
			return false;
		}
		if (!pid || !has_new_thread(pid, threads))
			return true;
	}
	all->doubt = "threads kept starting while the watchpoint was being set";
	return true;
}

static bool locate_and_arm(struct watchpoints *all, struct watchpoint *watchpoint,
			   struct targets *targets, int pid, GError **error)
{
	struct reader *snapshot = snapshot_new(targets, watchpoint->global, pid, error);

	if (!snapshot) {
		if (pid && !watchpoint->global->pid && error && (*error)->code == FAILURE_NOT_FOUND)
			failure_hint(
				error,
				"that is the command as it starts; for one that it runs or loads later, name the process with -p");
		return false;
	}

	bool is_armed = fill_slot(watchpoint, snapshot, error);

	g_prefix_error(error, "cannot watch '%s': it ", watchpoint->global->field->text);
	is_armed = is_armed && arm(all, watchpoint, pid, error);
	if (is_armed)
		take_initial(watchpoint->slot, snapshot);
	read_free_reader(snapshot);
	return is_armed;
}

bool watchpoints_arm(struct watchpoints *all, struct targets *targets, int command, GError **error)
{
	for (guint i = 0; i < all->each->len; i++) {
		struct watchpoint *each = watchpoint_at(all, i);
		int pid = is_user(each) ? each->global->pid ?: command : 0;

		if (each->global->site.binary->machine->watches_before_write &&
		    features_has_quirk(QUIRK_WATCHPOINT_REPEATS))
			return fail(
				error,
				"on this kernel a watchpoint would trap at one write for ever\n--watch takes Linux 6.1.55 or 6.6 on aarch64");
		if (!pid && !all->cpus)
			all->cpus = procs_online_cpus();
		if (!locate_and_arm(all, each, targets, pid, error))
			return false;
	}
	return true;
}

void watchpoints_disarm(struct watchpoints *all)
{
	for (guint i = 0; i < all->each->len; i++) {
		struct watchpoint *each = watchpoint_at(all, i);
		uint64_t writes = each->perf ? perfevent_stop(each->perf) : 0;
		uint64_t runs = writes ? each->slot->runs : 0;

		all->skipped += writes - MIN(writes, runs);
		g_clear_pointer(&each->perf, perfevent_close);
	}
	g_clear_pointer(&all->cpus, g_free);
}

uint64_t watchpoints_skipped(const struct watchpoints *all)
{
	return all->skipped;
}

/* The trap makes such a store fail, so its thread would go round for as long as it is watched. */
static void release_exclusive(struct watchpoints *all)
{
	for (guint i = 0; i < all->each->len; i++) {
		struct watchpoint *each = watchpoint_at(all, i);

		if (!each->slot->is_exclusive)
			continue;
		g_clear_pointer(&each->perf, perfevent_close);
		all->doubt =
			"a watchpoint was taken off, as it kept a store-exclusive instruction from succeeding";
	}
}

const char *watchpoints_doubt(struct watchpoints *all)
{
	release_exclusive(all);
	if (!all->cpus || all->doubt || g_get_monotonic_time() < all->next_look)
		return all->doubt;

	g_autofree char *cpus = procs_online_cpus();

	all->next_look = g_get_monotonic_time() + LOOK_EVERY_US;
	if (g_strcmp0(cpus, all->cpus) != 0)
		all->doubt = "a CPU went offline or came online, and has no watchpoint then";
	return all->doubt;
}
