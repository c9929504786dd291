#include "probe/foreign.h"

#include "dwarf/placement.h"
#include "dwarf/point.h"
#include "probe/locate.h"
#include "probe/place.h"
#include "probe/target_kernel.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>
#include <string.h>

/*
 * Nothing records which inode the probe is on. But an event is named after its function unless
 * someone chose otherwise, so a site outside the function of that name is on an earlier build.
 */
static bool contradicts_name(const struct plan_event *event, const struct site *site)
{
	g_autoptr(GRegex) suffixes = g_regex_new("(_L[0-9]+|__return)?(_[0-9]+)?$", 0, 0, NULL);
	g_autofree char *name = g_regex_replace_literal(suffixes, event->name, -1, 0, "", 0, NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_auto(copies) found = { 0 };

	if (!name ||
	    !copy_find(site->binary, &(struct copy_query){ .name = name }, &found, notes, NULL))
		return false;
	for (guint i = 0; i < found.all->len; i++)
		if (((struct copy *)found.all->pdata[i])->function == site->function)
			return false;
	return true;
}

static void describe_at(struct target *target, const struct plan_event *event,
			struct plan_site *record, uint64_t address)
{
	struct site *site = point_at_address(target->binary, address, NULL);

	if (!site)
		return;

	bool is_user = target->binary->kind == BINARY_USER;
	struct code *code = is_user ? function_code(site->function) : NULL;

	if (record->def->is_return)
		site->role = SITE_RETURN;
	if (!is_user ||
	    ((!code || code_find(code, address) >= 0) && !contradicts_name(event, site))) {
		point_prefer_inlined_entry(site, event->name);
		place_record(target, site, record);
		place_describe(site, record);
	}
	site_free(site);
}

static void describe_uprobes(struct targets *targets, struct plan_event *event)
{
	for (guint i = 0; i < event->sites->len; i++) {
		struct plan_site *record = event->sites->pdata[i];
		/* The kernel keeps a relative path as it was written, from a folder that nobody
		 * knows. */
		struct target *target =
			event->binary.path && event->binary.path[0] == '/' &&
					event->state == EVENT_LIVE
				? target_at_path(targets, NULL,
						 i ? record->def->path : event->binary.path, NULL)
				: NULL;
		uint64_t address;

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
	const struct kallsym *running = def->module || g_strcmp0(def->symbol, "_text") == 0 ? NULL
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
	if (!record->point && name && strcmp(name, "_text") != 0)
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
