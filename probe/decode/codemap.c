#include "probe/decode/codemap.h"

#include "dwarf/elf/rooted.h"
#include "probe/base/procs.h"
#include "probe/decode/perfmap.h"
#include "tracefs/perf/sideband.h"

#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Each holds descriptors. Frames in any further files are unresolved. */
#define MAX_OPEN_FILES 200
#define MAX_REGIONS 4096
#define MAX_ENDED 256
#define VDSO "[vdso]"

struct region {
	uint64_t start, size, offset, inode;
	char *path; /* a GRefString */
	struct binary *binary; /* may be NULL */
	bool is_opened; /* or that was tried */
	bool has_rules;
};

struct process {
	GArray *regions; /* of struct region; a later one covers the earlier */
	bool is_whole; /* nothing more is to be learnt from /proc */
	bool has_ended, has_replaced_code;
	struct perfmap *generated; /* NULL until it is asked for */
	uint64_t generated_pass; /* in which that was last brought up to date */
};

struct codemap {
	struct sideband *sideband;
	bool can_ask_proc;
	GHashTable *processes;
	GQueue ended; /* the pids of the latest processes to end */
	GHashTable *files; /* from file_key() to struct binary */
	GPtrArray *opened; /* those of them that are no targets */
	struct kernelmap *kernel;
	const char *symfs;
	uint64_t pass;
	bool has_rules, has_replacement;
};

static void clear_region(void *data)
{
	g_ref_string_release(((struct region *)data)->path);
}

static void free_process(void *data)
{
	g_array_unref(((struct process *)data)->regions);
	g_clear_pointer(&((struct process *)data)->generated, perfmap_free);
	g_free(data);
}

struct codemap *codemap_new(struct targets *targets)
{
	struct codemap *map = g_new0(struct codemap, 1);

	map->sideband = sideband_open(-1);
	map->can_ask_proc = procs_are_own();
	map->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	map->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	map->opened = g_ptr_array_new_with_free_func((GDestroyNotify)binary_free);
	map->kernel = kernelmap_new(targets);
	map->symfs = targets->query->symfs;
	return map;
}

void codemap_free(struct codemap *map)
{
	if (!map)
		return;
	sideband_close(map->sideband);
	g_hash_table_unref(map->processes);
	g_hash_table_unref(map->files);
	g_queue_clear(&map->ended);
	g_ptr_array_unref(map->opened);
	kernelmap_free(map->kernel);
	g_free(map);
}

struct kernelmap *codemap_kernel(const struct codemap *map)
{
	return map->kernel;
}

/* Without the device, which stat() and the kernel's mappings disagree on under btrfs. */
static char *file_key(uint64_t inode, const char *path)
{
	size_t length =
		strlen(path) - (g_str_has_suffix(path, PROCS_DELETED) ? strlen(PROCS_DELETED) : 0);

	return g_strdup_printf("%" PRIu64 " %.*s", inode, (int)length, path);
}

static struct binary *open_binary(const struct codemap *map, int fd, const char *root,
				  const char *path, uint64_t inode)
{
	g_autoptr(elffile) file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);
	struct search search = { .root = (char *)root, .symfs = (char *)map->symfs };

	if (!file || file->id.inode != inode)
		return NULL;
	return binary_new(BINARY_USER, g_steal_pointer(&file), path, &search, NULL);
}

void codemap_add_target(struct codemap *map, const struct target *target)
{
	if (target->record.kind == TARGET_USER)
		g_hash_table_insert(map->files,
				    file_key(target->record.id.inode, target->record.path),
				    target->binary);
	else if (target->record.kind == TARGET_MODULE)
		kernelmap_add_module(map->kernel, target);
}

/* The kernel gives all programs of one word size the same, so this process's own will do. */
static struct binary *open_vdso(const struct codemap *map)
{
	g_autoptr(GPtrArray) mappings = procs_mappings(getpid());
	struct search search = { .symfs = (char *)map->symfs };
	uintptr_t start = getauxval(AT_SYSINFO_EHDR);

	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = mappings->pdata[i];
		size_t size = mapping->end - start;

		if (mapping->start != start || !g_str_equal(mapping->path, VDSO))
			continue;

		/* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval() gives it as a number. */
		void *image = g_memdup2((const void *)start, size);
		struct elffile *file = elffile_from_memory(image, size, VDSO, NULL);

		return file ? binary_new(BINARY_USER, file, VDSO, &search, NULL) : NULL;
	}
	return NULL;
}

/* A file that was deleted, as by an upgrade, can be reached for as long as the process lives. */
static struct binary *open_mapped(const struct codemap *map, int pid, const char *root,
				  const struct region *region)
{
	g_autoptr(GPtrArray) mappings = procs_mappings(pid);

	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = mappings->pdata[i];

		if (mapping->start == region->start)
			return open_binary(map, elffile_open_regular(mapping->reach, NULL), root,
					   region->path, region->inode);
	}
	return NULL;
}

static struct binary *open_file(const struct codemap *map, int pid, const struct region *region)
{
	g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
	const char *const roots[] = { NULL, root };
	struct binary *binary = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(roots) && !binary; i++)
		binary = open_binary(map, rooted_open(roots[i], region->path, NULL), roots[i],
				     region->path, region->inode);
	return binary ?: open_mapped(map, pid, root, region);
}

static struct binary *binary_of(struct codemap *map, int pid, const struct region *region)
{
	bool is_own_vdso = g_str_equal(region->path, VDSO) &&
			   (region->start > UINT32_MAX) == (sizeof(void *) > sizeof(uint32_t));

	if (!region->inode && !is_own_vdso)
		return NULL;

	g_autofree char *key = file_key(region->inode, region->path);
	struct binary *binary = g_hash_table_lookup(map->files, key);

	if (binary || map->opened->len >= MAX_OPEN_FILES)
		return binary;
	binary = is_own_vdso ? open_vdso(map) : open_file(map, pid, region);
	if (binary) {
		g_ptr_array_add(map->opened, binary);
		g_hash_table_insert(map->files, g_steal_pointer(&key), binary);
	}
	return binary;
}

static struct process *process_of(struct codemap *map, int pid)
{
	struct process *process = g_hash_table_lookup(map->processes, GINT_TO_POINTER(pid));

	if (process)
		return process;
	process = g_new0(struct process, 1);
	process->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
	g_array_set_clear_func(process->regions, clear_region);
	g_hash_table_insert(map->processes, GINT_TO_POINTER(pid), process);
	return process;
}

static struct region region_new(uint64_t start, uint64_t size, uint64_t offset, uint64_t inode,
				const char *path)
{
	return (struct region){ start, size, offset, inode, .path = g_ref_string_new_intern(path) };
}

void codemap_add_process(struct codemap *map, int pid)
{
	if (!map->can_ask_proc || process_of(map, pid)->is_whole)
		return;

	struct process *process = process_of(map, pid);
	g_autoptr(GPtrArray) mappings = procs_mappings(pid);

	/* If it has run another program since, /proc has just described that one. */
	sideband_collect(map->sideband);
	process->is_whole = true;
	if (sideband_exec_follows(map->sideband, pid))
		return;
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *found = mappings->pdata[i];
		struct region region = region_new(found->start, found->end - found->start,
						  found->offset, found->inode, found->path);

		g_array_prepend_val(process->regions, region);
	}
}

void codemap_collect(struct codemap *map)
{
	map->pass++;
	sideband_collect(map->sideband);
	if (!sideband_take_loss(map->sideband))
		return;
	g_hash_table_remove_all(map->processes);
	map->has_replacement |= map->has_rules;
}

static void inherit(struct codemap *map, int child, int parent)
{
	const struct process *from = g_hash_table_lookup(map->processes, GINT_TO_POINTER(parent));

	if (!from)
		return;

	struct process *to = process_of(map, child);

	to->is_whole = from->is_whole;
	g_array_append_vals(to->regions, from->regions->data, from->regions->len);
	for (guint i = 0; i < to->regions->len; i++) {
		g_ref_string_acquire(g_array_index(to->regions, struct region, i).path);
		g_array_index(to->regions, struct region, i).has_rules = false;
	}
}

static bool replaces(const struct region *later, const struct region *earlier)
{
	return later->start < earlier->start + earlier->size &&
	       earlier->start < later->start + later->size &&
	       (later->inode != earlier->inode ||
		later->start - later->offset != earlier->start - earlier->offset);
}

/* A program that compiles code as it runs maps without end. */
static void add_region(struct codemap *map, const struct sideband_event *event)
{
	struct process *process = process_of(map, event->pid);
	struct region region =
		region_new(event->start, event->size, event->offset, event->inode, event->path);
	bool is_full = process->regions->len >= MAX_REGIONS;

	for (guint left = map->has_rules || is_full ? process->regions->len : 0; left--;) {
		struct region *earlier = &g_array_index(process->regions, struct region, left);

		if (earlier->has_rules && replaces(&region, earlier)) {
			earlier->has_rules = false;
			process->has_replaced_code = map->has_replacement = true;
		}
		if (is_full && !earlier->has_rules)
			g_array_remove_index(process->regions, left);
	}
	process->is_whole &= !is_full;
	g_array_append_val(process->regions, region);
}

/* The kernel tells of the end of a process's first thread, which its others may outlive. */
static void note_end(struct codemap *map, int pid)
{
	struct process *process = g_hash_table_lookup(map->processes, GINT_TO_POINTER(pid));

	if (!process)
		return;
	process->has_ended = true;
	g_queue_push_tail(&map->ended, GINT_TO_POINTER(pid));
	if (map->ended.length <= MAX_ENDED)
		return;

	void *oldest = g_queue_pop_head(&map->ended);

	process = g_hash_table_lookup(map->processes, oldest);
	if (process && process->has_ended)
		g_hash_table_remove(map->processes, oldest);
}

void codemap_advance(struct codemap *map, uint64_t time)
{
	for (struct sideband_event *event; (event = sideband_next(map->sideband, time));
	     g_free(event)) {
		/* That is the number of all who are outside this PID namespace. */
		if (!event->pid)
			continue;
		if (event->kind == SIDEBAND_MAP) {
			add_region(map, event);
			continue;
		}
		if (event->kind == SIDEBAND_EXIT) {
			note_end(map, event->pid);
			continue;
		}
		g_hash_table_remove(map->processes, GINT_TO_POINTER(event->pid));
		if (event->kind == SIDEBAND_FORK)
			inherit(map, event->pid, event->parent);
		else
			process_of(map, event->pid)->is_whole = true;
	}
}

static struct region *find_region(const struct process *process, uint64_t address)
{
	for (guint left = process->regions->len; left--;) {
		struct region *region = &g_array_index(process->regions, struct region, left);

		if (address - region->start < region->size)
			return region;
	}
	return NULL;
}

struct code_place codemap_find(struct codemap *map, int pid, uint64_t address)
{
	struct code_place place = { 0 };

	if (!pid)
		return place;

	struct region *region = find_region(process_of(map, pid), address);

	if (!region) {
		codemap_add_process(map, pid);
		region = find_region(process_of(map, pid), address);
	}
	if (!region)
		return place;
	if (!region->is_opened)
		region->binary = binary_of(map, pid, region);
	region->is_opened = true;
	place.path = region->path;
	place.offset = address - region->start + region->offset;
	place.binary = region->binary;
	if (place.binary && !elffile_address_of(place.binary->file, place.offset, &place.address))
		place.binary = NULL;
	return place;
}

const char *codemap_generated(struct codemap *map, int pid, uint64_t address, uint64_t *offset)
{
	struct process *process = process_of(map, pid);

	if (!map->can_ask_proc)
		return NULL;
	if (!process->generated)
		process->generated = perfmap_new(pid);
	if (process->generated_pass != map->pass)
		perfmap_update(process->generated);
	process->generated_pass = map->pass;
	return perfmap_find(process->generated, address, offset);
}

bool codemap_note_rule(struct codemap *map, int pid, uint64_t address)
{
	struct process *process = process_of(map, pid);
	struct region *region = find_region(process, address);

	if (!pid || !region || process->has_replaced_code)
		return false;
	region->has_rules = map->has_rules = true;
	return true;
}

bool codemap_has_replaced_code(struct codemap *map, int pid)
{
	return process_of(map, pid)->has_replaced_code;
}

bool codemap_take_replacement(struct codemap *map)
{
	bool has_replacement = map->has_replacement;

	map->has_replacement = false;
	return has_replacement;
}
