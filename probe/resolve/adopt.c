#include "probe/resolve/adopt.h"

#include "dwarf/sites/placement.h"
#include "dwarf/sites/point.h"
#include "dwarf/sites/returns.h"
#include "dwarf/vars/sdt.h"
#include "probe/plan/raw.h"
#include "probe/resolve/place.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kernel.h"

#include <inttypes.h>
#include <string.h>

static bool check_build(const struct plan_event *event, const char *build_id, const char *what,
			GError **error)
{
	const char *planned = event->binary.id.build_id;

	if (!*planned)
		return fail(
			error,
			"%s:%s was resolved for a binary without a build-id, so it cannot be matched to %s\n"
			"link it with --build-id (Go: -ldflags=-B)",
			event->group, event->name, what);
	return g_strcmp0(planned, build_id) == 0 ||
	       fail(error,
		    "%s is another build than %s:%s was resolved for: its build-id is %s, not %s\n"
		    "make the plan again, from this build's debug info",
		    what, event->group, event->name, build_id && *build_id ? build_id : "missing",
		    planned);
}

/* The kernel adds to whatever is at a semaphore's offset. */
static bool is_semaphore_of(struct binary *binary, const struct plan_site *record)
{
	g_autoptr(GArray) markers = sdt_notes_read(binary);

	for (guint i = 0; i < markers->len; i++) {
		const struct marker *marker = &g_array_index(markers, struct marker, i);
		uint64_t offset;

		if (marker->semaphore &&
		    elffile_offset_of(binary->file, marker->semaphore, &offset) &&
		    offset == record->def->semaphore)
			return true;
	}
	return false;
}

static bool follow_site(struct plan_site *record, const struct site *site, GError **error)
{
	struct lowering from = { site->binary, record->address, record->def->is_return }, to = from;

	to.address = site->address;
	for (guint i = 0; i < record->def->args->len; i++) {
		struct event_arg *arg = record->def->args->pdata[i];
		char *fetch = raw_move(&from, &to, arg->fetch, error);

		if (!fetch)
			return false;
		g_free(arg->fetch);
		arg->fetch = fetch;
	}
	record->def->offset += site->address - record->address;
	record->address = site->address;
	return true;
}

static bool settle_site(struct site *site, struct plan_site *record, GError **error)
{
	if (record->def->is_return &&
	    !returns_has_return_address(site->binary, site->function, record->address))
		return fail(error, "a return probe there would overwrite the program's stack");
	/* Stripped code without unwind tables leaves only the instruction's own bytes to go by. */
	if (!site->function)
		return placement_check_bytes(site, error);
	return placement_settle(site, error) &&
	       (site->address == record->address || follow_site(record, site, error));
}

static bool check_instruction(struct binary *binary, struct plan_site *record, GError **error)
{
	struct site *site = point_at_address(binary, record->address, NULL)
				    ?: site_new(NULL, NULL, SITE_OFFSET, record->address);

	site->binary = binary;

	bool is_good = settle_site(site, record, error) && place_check_wide_nop(site, NULL, error);

	site_free(site);
	return is_good;
}

static bool check_site(struct binary *binary, struct plan_site *record, GError **error)
{
	uint64_t offset;

	if (!elffile_is_code(binary->file, record->address) ||
	    !binary_bytes_at(binary, record->address).size ||
	    !elffile_offset_of(binary->file, record->address, &offset) ||
	    offset != record->def->offset)
		return fail(error,
			    "the address is not code, or not at the definition's offset 0x%" PRIx64,
			    record->def->offset);
	if (record->def->semaphore && !is_semaphore_of(binary, record))
		return fail(error, "no marker has the definition's semaphore");
	return check_instruction(binary, record, error);
}

bool adopt_check_instructions(struct binary *binary, const struct plan_event *event, GError **error)
{
	for (guint i = 0; i < event->sites->len; i++) {
		const struct event_def *def =
			((const struct plan_site *)event->sites->pdata[i])->def;
		struct site site = { .binary = binary, .role = SITE_OFFSET };

		if (!elffile_address_of(binary->file, def->offset, &site.address) ||
		    (placement_check_bytes(&site, error) &&
		     place_check_wide_nop(&site, NULL, error)))
			continue;
		g_prefix_error(error, "%s:%s cannot be enabled safely: ", event->group,
			       event->name);
		return false;
	}
	return true;
}

bool adopt_check_seccomp(const struct plan_event *event, const struct query *query, GError **error)
{
	for (guint i = 0; !query->force && i < event->sites->len; i++) {
		const struct event_def *def =
			((const struct plan_site *)event->sites->pdata[i])->def;

		if (def->kind == EVENT_UPROBE && def->is_return &&
		    place_return_options(query).meets_seccomp)
			return fail(
				error,
				"%s:%s is a return probe, which on this kernel kills a program whose seccomp filter forbids its system call\n"
				"make it again with --returns=instructions, or take it all the same with -f",
				event->group, event->name);
	}
	return true;
}

bool adopt_for_binary(struct target *target, struct plan_event *event, GError **error)
{
	struct binary *binary = target->binary;

	if (target->is_cached_copy)
		return fail(error, "%s is gone, so it cannot take a probe", binary->path);
	if (!check_build(event, target->record.id.build_id, binary->path, error))
		return false;
	for (guint i = 0; i < event->sites->len; i++) {
		struct plan_site *record = event->sites->pdata[i];

		if (!check_site(binary, record, error)) {
			g_prefix_error(error, "the site 0x%" PRIx64 " of %s:%s does not fit %s: ",
				       record->address, event->group, event->name, binary->path);
			return false;
		}
		g_free(record->def->path);
		record->def->path = g_strdup(binary->location);
	}
	plan_binary_clear(&event->binary);
	plan_binary_copy(&event->binary, &target->record);
	return true;
}

bool adopt_check_loads(struct binary *binary, const struct plan_event *event, GError **error)
{
	for (guint i = 0; i < event->sites->len; i++) {
		const struct event_def *def = ((struct plan_site *)event->sites->pdata[i])->def;

		for (guint j = 0; j < def->args->len; j++) {
			const struct event_arg *arg = def->args->pdata[j];

			if (raw_check_loads(&(struct lowering){ binary, 0, def->is_return },
					    arg->fetch, error))
				continue;
			g_prefix_error(error, "cannot record '%s' of %s:%s: it ",
				       arg->name ?: arg->fetch, event->group, event->name);
			return false;
		}
	}
	return true;
}

bool adopt_for_kernel(struct plan_event *event, GError **error)
{
	const char *module = event->binary.module;
	g_autofree char *build_id = kernel_build_id(module);
	g_autofree char *what = module ? g_strdup_printf("the loaded module %s", module)
				       : g_strdup("the running kernel");

	if (module && !kernel_module_loaded(module))
		return fail(
			error,
			"module '%s' is not loaded, so its build cannot be checked\nload it first",
			module);
	if (!check_build(event, build_id, what, error))
		return false;
	g_clear_pointer(&event->binary.path, g_free);
	for (guint i = 0; !module && i < event->sites->len; i++) {
		struct plan_site *record = event->sites->pdata[i];

		record->has_text_offset &= g_str_equal(kallsyms_text_name(), "_text");
		if (!record->has_text_offset)
			continue;
		g_free(record->def->symbol);
		record->def->symbol = g_strdup("_text");
		record->def->offset = record->text_offset;
	}
	return true;
}
