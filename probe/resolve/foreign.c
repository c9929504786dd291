#include "probe/resolve/foreign.h"

#include "dwarf/sites/point.h"
#include "probe/install/installed.h"
#include "probe/resolve/locate.h"
#include "probe/resolve/place.h"
#include "probe/resolve/target_kernel.h"
#include "tracefs/kallsyms.h"
#include "tracefs/rebind.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* Writing a new file takes less than this. */
#define WRITING_NS (100 * 1000 * 1000LL)
#define NS_PER_SECOND (1000 * 1000 * 1000LL)

/* An event is named after its function, unless someone chose otherwise. */
static bool contradicts_name(const struct plan_event *event, const struct site *site)
{
	g_autoptr(GRegex) suffixes = g_regex_new("(_L[0-9]+|__return)?(_[0-9]+)?$", 0, 0, NULL);
	g_autofree char *name = g_regex_replace_literal(suffixes, event->name, -1, 0, "", 0, NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_auto(instances) found = { 0 };

	if (!name || !instances_find(site->binary, &(struct instances_query){ .name = name },
				     &found, notes, NULL))
		return false;
	for (guint i = 0; i < found.all->len; i++)
		if (((struct function_instance *)found.all->pdata[i])->function == site->function)
			return false;
	return true;
}

static int64_t nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* Nothing records the build that the probe was meant for, so only its name can give that away. */
static bool may_be_overwritten(const struct plan_event *event, const struct site *site)
{
	struct statx status;
	bool is_as_born =
		statx(site->binary->file->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME,
		      &status) == 0 &&
		status.stx_mask & STATX_BTIME &&
		nanoseconds(status.stx_mtime) < nanoseconds(status.stx_btime) + WRITING_NS;
	struct cfg *code = function_cfg(site->function);

	return (code && cfg_find(code, site->address) < 0) ||
	       (!is_as_born && contradicts_name(event, site));
}

static void describe_at(struct target *target, const struct plan_event *event,
			struct plan_site *record, uint64_t address)
{
	struct site *site = point_at_address(target->binary, address, NULL);

	if (!site)
		return;
	if (record->def->is_return)
		site->role = SITE_RETURN;
	if ((site->function->symbol || site->scope) &&
	    (target->binary->kind != BINARY_USER || !may_be_overwritten(event, site))) {
		point_interpret(site, event->name);
		place_record(target, site, record);
		place_describe(site, record);
	}
	site_free(site);
}

/* Asking leaves a line in the kernel's log, so it is done only for a file that is newer than the
 * boot. */
static bool is_replaced(const struct target *target, const struct event_def *def)
{
	int file = target->binary->file->fd;
	struct timespec now, running;
	struct stat status;
	bool is_on_it = true;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &running);
	if (fstat(file, &status) || status.st_ctime + 1 < now.tv_sec - running.tv_sec ||
	    !installed_lock(LOCK_TO_READ, NULL))
		return false;

	bool is_answered = rebind_is_on(def, file, &is_on_it, NULL);

	lock_release();
	return is_answered && !is_on_it;
}

static void describe_uprobes(struct targets *targets, struct plan_event *event)
{
	for (guint i = 0; i < event->sites->len && event->state == EVENT_LIVE; i++) {
		struct plan_site *record = event->sites->pdata[i];
		const char *path = record->def->path;
		/* The kernel keeps a relative path as it was written, from a folder that nobody
		 * knows. */
		struct target *target =
			path[0] == '/' ? target_at_path(targets, NULL, path, NULL) : NULL;
		uint64_t address;

		if (target && !i && is_replaced(target, record->def)) {
			event->state = EVENT_STALE;
			return;
		}
		if (target && !i)
			identity_merge(&event->binary.id, &target->record.id);
		if (target && locate_address(target, record->def->offset, &address, NULL))
			describe_at(target, event, record, address);
	}
}

static void describe_kprobe(struct targets *targets, struct plan_event *event,
			    struct plan_site *record)
{
	const struct event_def *def = record->def;
	const struct kallsym *running =
		def->module || g_strcmp0(def->symbol, kallsyms_text_name()) == 0 ? NULL
		: def->symbol ? kallsyms_find(NULL, def->symbol, NULL)
			      : kallsyms_at(def->offset);
	const char *module = running ? running->module : def->module;
	struct target *target = target_kernel_open(targets, module, NULL);
	const char *name = def->symbol ?: running ? running->name : NULL;
	uint64_t offset = def->offset - (!def->symbol && running ? running->address : 0);
	unsigned count = 0;
	const struct symbol *symbol =
		target && name && !target->has_no_addresses
			? symtab_named(binary_symtab(target->binary), name, &count)
			: NULL;

	if (count == 1) {
		identity_merge(&event->binary.id, &target->record.id);
		describe_at(target, event, record, symbol->address + offset);
	}
	if (!record->point && name && strcmp(name, kallsyms_text_name()) != 0)
		record->point = offset ? g_strdup_printf("%s+%" PRIu64, name, offset)
				       : g_strconcat(name, def->is_return ? "%return" : "", NULL);
}

void foreign_describe(struct targets *targets, struct plan_event *event)
{
	if (event->binary.kind == TARGET_USER)
		describe_uprobes(targets, event);
	for (guint i = 0; event->binary.kind != TARGET_USER && i < event->sites->len; i++)
		describe_kprobe(targets, event, event->sites->pdata[i]);
}
