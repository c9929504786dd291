#include "dwarf/sites/sdt_semaphore.h"

#include "dwarf/sites/placement.h"

#include <string.h>

#define PAGE 4096
#define MAX_GUARDED_INSNS 32
/* A load, a test and the branch, perhaps with an unrelated instruction between. */
#define MAX_GUARD_LENGTH 3

bool sdt_semaphore_is_missed(struct binary *binary, const struct marker *marker)
{
	uint64_t offset;
	GElf_Phdr segment;

	if (!marker->semaphore || !elffile_offset_of(binary->file, marker->semaphore, &offset))
		return false;
	for (int i = 0; gelf_getphdr(binary->file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && segment.p_filesz &&
		    segment.p_offset + segment.p_filesz <= offset &&
		    (segment.p_offset + segment.p_filesz - 1) / PAGE == offset / PAGE &&
		    segment.p_vaddr - segment.p_offset != marker->semaphore - offset)
			return true;
	return false;
}

static unsigned count_reads(const struct site *site, const struct marker *marker)
{
	struct cfg *code = site->function ? function_cfg(site->function) : NULL;
	unsigned reads = 0;

	for (guint i = 0; code && i < cfg_count(code); i++)
		reads += cfg_insn(code, i)->reference == marker->semaphore;
	return reads;
}

static bool tests_semaphore(const struct cfg *code, guint branch, const struct marker *marker)
{
	for (guint at = branch; branch - at < MAX_GUARD_LENGTH && cfg_only_falls_into(code, at);
	     at--) {
		if (cfg_insn(code, at - 1)->flow != FLOW_NEXT)
			return false;
		if (cfg_insn(code, at - 1)->reference == marker->semaphore)
			return true;
	}
	return false;
}

GArray *sdt_semaphore_path(const struct site *site)
{
	struct cfg *code = function_cfg(site->function);
	GArray *path = g_array_new(false, false, sizeof(guint));

	for (guint at = cfg_find(code, site->pc);
	     path->len < MAX_GUARDED_INSNS && cfg_predecessors(code, at).count == 1;) {
		at = cfg_predecessors(code, at).to[0];
		g_array_append_val(path, at);
		if (cfg_successors(code, at).count != 1)
			break;
	}
	return path;
}

bool sdt_semaphore_move_site(struct site *site, const struct marker *marker)
{
	g_autoptr(GArray) markers = sdt_notes_read(site->binary);
	unsigned sharers = 0;

	for (guint i = 0; site->function && i < markers->len; i++)
		sharers +=
			g_array_index(markers, struct marker, i).semaphore == marker->semaphore &&
			function_holds(site->function,
				       g_array_index(markers, struct marker, i).address);
	/* Another test of the semaphore may guard code that prepares the arguments. */
	if (!sharers || count_reads(site, marker) != sharers)
		return false;

	struct cfg *code = function_cfg(site->function);
	g_autoptr(GArray) path = sdt_semaphore_path(site);
	guint branch = path->len ? g_array_index(path, guint, path->len - 1) : 0;

	if (!path->len || cfg_insn(code, branch)->flow != FLOW_BRANCH ||
	    !tests_semaphore(code, branch, marker) ||
	    placement_obstacle(site->binary, cfg_insn(code, branch)))
		return false;
	for (guint i = 0; i < path->len; i++)
		placement_step_back(site, cfg_insn(code, g_array_index(path, guint, i)));
	return true;
}
