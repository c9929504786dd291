#include "dwarf/code/callers.h"

#include "dwarf/base/bisect.h"
#include "dwarf/base/keysort.h"
#include "dwarf/binary/linkage.h"

/* One byte in twelve looks like a short jump. Those are looked for near the callee, not indexed. */
#define NEAR 256

struct branches {
	GArray *by_target; /* of struct keyed; the item is a branch's address */
	GArray *aliases; /* likewise, from a function to the stubs and GOT slots that lead to it */
};

static void append(GArray *list, uint64_t key, uint64_t address)
{
	struct keyed entry = { key, GSIZE_TO_POINTER(address) };

	g_array_append_val(list, entry);
}

static bool is_near(uint64_t a, uint64_t b)
{
	return a - b + NEAR <= 2ULL * NEAR;
}

static struct range loaded_range(const struct elffile *file)
{
	struct range all = { UINT64_MAX, 0 };

	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		all.start = MIN(all.start, header->sh_addr);
		all.end = MAX(all.end, header->sh_addr + header->sh_size);
	}
	return all;
}

static void scan(struct binary *binary, uint64_t start, struct range loaded, GArray *by_target)
{
	const struct machine *machine = binary->machine;
	struct bytes text = binary_bytes_at(binary, start);

	for (size_t at = 0; at < text.size; at += machine->insn_size ?: 1) {
		uint64_t target = machine->branch_target(
			(struct bytes){ text.data + at, text.size - at }, start + at);

		if (target && target >= loaded.start && target < loaded.end &&
		    !is_near(target, start + at))
			append(by_target, target, start + at);
	}
}

/* A library calls what it exports through its PLT, and Rust calls through the GOT. */
static void find_aliases(struct binary *binary, const struct section *section,
			 struct branches *branches)
{
	const GElf_Shdr *header = &section->header;
	bool is_stub = g_str_has_prefix(section->name, ".plt");
	const GArray *all = branches->by_target;

	if (!is_stub && !g_str_has_prefix(section->name, ".got"))
		return;
	for (size_t i = bisect_array(all, struct keyed, header->sh_addr); i < all->len;) {
		uint64_t alias = g_array_index(all, struct keyed, i).key;
		struct insn call = { .target = is_stub ? alias : 0, .reference = alias };

		if (alias - header->sh_addr >= header->sh_size)
			break;
		append(branches->aliases, linkage_likely_target(binary, &call), alias);
		i = bisect_array(all, struct keyed, alias + 1);
	}
}

static void *branches_new(struct binary *binary)
{
	const struct elffile *file = binary_layout(binary);
	struct range loaded = loaded_range(file);
	struct branches branches = { g_array_new(false, false, sizeof(struct keyed)),
				     g_array_new(false, false, sizeof(struct keyed)) };

	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_flags & SHF_EXECINSTR)
			scan(binary, file->sections[i].header.sh_addr, loaded, branches.by_target);
	keysort_numbers((void *)branches.by_target->data, branches.by_target->len);
	for (size_t i = 0; binary->kind == BINARY_USER && i < file->section_count; i++)
		find_aliases(binary, &file->sections[i], &branches);
	keysort_numbers((void *)branches.aliases->data, branches.aliases->len);
	return g_memdup2(&branches, sizeof(branches));
}

static void branches_free(void *data)
{
	struct branches *branches = data;

	g_array_unref(branches->by_target);
	g_array_unref(branches->aliases);
	g_free(branches);
}

static void look_up(const GArray *list, uint64_t key, GArray *found)
{
	for (size_t i = bisect_array(list, struct keyed, key);
	     i < list->len && g_array_index(list, struct keyed, i).key == key; i++) {
		uint64_t address = GPOINTER_TO_SIZE(g_array_index(list, struct keyed, i).item);

		g_array_append_val(found, address);
	}
}

static void look_nearby(struct binary *binary, uint64_t target, GArray *found)
{
	const struct machine *machine = binary->machine;

	for (uint64_t at = target - NEAR; is_near(at, target); at += machine->insn_size ?: 1)
		if (machine->branch_target(binary_bytes_at(binary, at), at) == target)
			g_array_append_val(found, at);
}

bool callers_may_jump_into(const struct function *function, uint64_t address)
{
	const struct branches *branches =
		binary_part(function->binary, branches_new, branches_free);
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(uint64_t));

	look_up(branches->by_target, address, found);
	look_nearby(function->binary, address, found);
	for (guint i = 0; i < found->len; i++)
		if (!function_holds(function, g_array_index(found, uint64_t, i)))
			return true;
	return false;
}

GArray *callers_candidates(const struct function *callee)
{
	struct binary *binary = callee->binary;
	GArray *found = g_array_new(false, false, sizeof(uint64_t));

	if (!binary->file || !binary->machine->branch_target)
		return found;

	const struct branches *branches = binary_part(binary, branches_new, branches_free);
	g_autoptr(GArray) targets = g_array_new(false, false, sizeof(uint64_t));

	g_array_append_val(targets, callee->entry);
	look_up(branches->aliases, callee->entry, targets);
	for (guint i = 0; i < targets->len; i++) {
		look_up(branches->by_target, g_array_index(targets, uint64_t, i), found);
		look_nearby(binary, g_array_index(targets, uint64_t, i), found);
	}
	g_array_sort(found, bisect_compare);
	return found;
}

bool callers_confirm(const struct function *callee, uint64_t candidate, struct caller *caller)
{
	struct binary *binary = callee->binary;
	struct function *function =
		linkage_is_stub(binary, candidate) ? NULL : function_at(binary, candidate);
	struct cfg *code = function ? function_cfg(function) : NULL;
	/* The instruction may start with prefixes, as the linker's `addr32 call` does. */
	int position = code ? cfg_before(code, candidate) : -1;

	if (position < 0)
		return false;

	const struct insn *insn = cfg_insn(code, position);

	*caller = (struct caller){ function, position };
	return insn->flow != FLOW_NEXT && (insn->target == callee->entry ||
					   linkage_likely_target(binary, insn) == callee->entry);
}
