#include "probe/resolve/pages.h"

#include "dwarf/sites/site.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"

#include <string.h>

void pages_note(struct target *target, const GPtrArray *mappings, const struct mapping *mapping)
{
	if (target->run_offsets)
		return;
	target->run_offsets = g_array_new(false, false, sizeof(struct range));
	for (guint i = 0; !target->is_copied_up && i < mappings->len; i++) {
		const struct mapping *each = mappings->pdata[i];
		struct range offsets = { each->offset, each->offset + each->end - each->start };

		if (each->takes_uprobes && each->inode == mapping->inode &&
		    strcmp(each->path, mapping->path) == 0)
			g_array_append_val(target->run_offsets, offsets);
	}
}

static bool runs_all(const struct target *target, uint64_t offset, uint64_t size)
{
	uint64_t end = offset + size;

	for (guint i = 0; i < target->run_offsets->len; i++) {
		struct range range = g_array_index(target->run_offsets, struct range, i);

		if (offset >= range.start && offset < range.end)
			offset = range.end;
	}
	return offset >= end;
}

bool pages_are_all_run(const struct target *target)
{
	const struct elffile *file = target->binary->file;

	for (size_t i = 0; target->run_offsets && i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		if (header->sh_flags & SHF_EXECINSTR &&
		    !runs_all(target, header->sh_offset, header->sh_size))
			return false;
	}
	return true;
}

static char *explain(const struct target *target, int pid, const char *what)
{
	if (target->is_copied_up)
		return g_strdup_printf(
			"process %d does not run the pages of %s: overlayfs has copied the file up "
			"since, so probes on it do not fire there\n"
			"restart the process, or name the file in the lower layer with -x, without -p",
			pid, target->binary->path);
	return g_strdup_printf(
		"process %d does not run %s from the pages of %s, so probes there do not fire in it\n"
		"it has moved its code to anonymous memory or huge pages, or made it writable: "
		"start it without that",
		pid, what, target->binary->path);
}

bool pages_check(const struct target *target, const struct query *query, GPtrArray *sites,
		 GError **error)
{
	unsigned missed = 0;

	if (pages_are_all_run(target))
		return true;
	for (guint i = 0; i < sites->len; i++) {
		struct site *site = sites->pdata[i];
		uint64_t offset;

		if (elffile_offset_of(target->binary->file, site->address, &offset) &&
		    !runs_all(target, offset, 1)) {
			site->why_approximate =
				"the process does not run all of its code from the file";
			missed++;
		}
	}
	if (sites->len ? !missed : !query->setting.is_confined)
		return true;

	g_autofree char *what = missed < sites->len
					? g_strdup_printf("%u of the %u sites", missed, sites->len)
					: g_strdup(missed ? "that code" : "all of its code");
	g_autofree char *text = explain(target, query->pid, what);

	if (query->setting.is_confined &&
	    (missed ? missed == sites->len : !target->run_offsets->len))
		return fail(error, "%s", text);
	report_warning("%s", text);
	return true;
}
