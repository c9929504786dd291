#include "probe/hit/codemap.h"

#include "dwarf/elf/rooted.h"
#include "probe/base/procs.h"
#include "tracefs/sideband.h"

#include <inttypes.h>
#include <string.h>

/* Each holds descriptors. Frames in any further files are unresolved. */
#define MAX_OPEN_FILES 200
#define MAX_REGIONS 4096
/* The number that the kernel gives its first PID namespace. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct region {
	uint64_t start, size, offset, inode;
	char *path; /* a GRefString */
};

struct process {
	GArray *regions; /* of struct region; a later one covers the earlier */
	bool is_whole; /* nothing more is to be learnt from /proc */
};

struct codemap {
	struct sideband *sideband; /* NULL where processes have other numbers than in the trace */
	GHashTable *processes;
	GHashTable *files; /* from file_key() to struct binary, or to NULL */
	unsigned open_files;
	char *symfs;
};

static void clear_region(void *data)
{
	g_ref_string_release(((struct region *)data)->path);
}

static void free_process(void *data)
{
	g_array_unref(((struct process *)data)->regions);
	g_free(data);
}

struct codemap *codemap_new(const char *symfs)
{
	struct codemap *map = g_new0(struct codemap, 1);
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE)
		map->sideband = sideband_open();
	map->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	map->files =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free);
	map->symfs = g_strdup(symfs);
	return map;
}

void codemap_free(struct codemap *map)
{
	if (!map)
		return;
	sideband_close(map->sideband);
	g_hash_table_unref(map->processes);
	g_hash_table_unref(map->files);
	g_free(map->symfs);
	g_free(map);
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
	struct search search = { .root = (char *)root, .symfs = map->symfs };

	if (!file || file->id.inode != inode)
		return NULL;
	return binary_new(BINARY_USER, g_steal_pointer(&file), path, &search, NULL);
}

struct binary *codemap_add_binary(struct codemap *map, const struct plan_binary *binary)
{
	g_autofree char *key = file_key(binary->id.inode, binary->path);

	if (!g_hash_table_contains(map->files, key)) {
		int fd = binary->reach ? elffile_open_regular(binary->reach, NULL)
				       : rooted_open(binary->root, binary->path, NULL);

		g_hash_table_insert(
			map->files, g_strdup(key),
			open_binary(map, fd, binary->root, binary->path, binary->id.inode));
	}
	return g_hash_table_lookup(map->files, key);
}

static struct binary *binary_of(struct codemap *map, int pid, const struct region *region)
{
	g_autofree char *key = file_key(region->inode, region->path);
	void *binary = NULL;

	if (g_hash_table_lookup_extended(map->files, key, NULL, &binary) || !region->inode ||
	    map->open_files >= MAX_OPEN_FILES)
		return binary;

	g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
	const char *const roots[] = { NULL, root };

	for (size_t i = 0; i < G_N_ELEMENTS(roots) && !binary; i++)
		binary = open_binary(map, rooted_open(roots[i], region->path, NULL), roots[i],
				     region->path, region->inode);
	map->open_files += binary != NULL;
	g_hash_table_insert(map->files, g_steal_pointer(&key), binary);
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
	return (struct region){ start, size, offset, inode, g_ref_string_new_intern(path) };
}

void codemap_add_process(struct codemap *map, int pid)
{
	if (!map->sideband || process_of(map, pid)->is_whole)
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
	if (!map->sideband)
		return;
	sideband_collect(map->sideband);
	if (sideband_take_loss(map->sideband))
		g_hash_table_remove_all(map->processes);
}

static void inherit(struct codemap *map, int child, int parent)
{
	const struct process *from = g_hash_table_lookup(map->processes, GINT_TO_POINTER(parent));

	if (!from)
		return;

	struct process *to = process_of(map, child);

	to->is_whole = from->is_whole;
	g_array_append_vals(to->regions, from->regions->data, from->regions->len);
	for (guint i = 0; i < to->regions->len; i++)
		g_ref_string_acquire(g_array_index(to->regions, struct region, i).path);
}

/* A program that compiles code as it runs maps without end. */
static void add_region(struct codemap *map, const struct sideband_event *event)
{
	struct process *process = process_of(map, event->pid);
	struct region region =
		region_new(event->start, event->size, event->offset, event->inode, event->path);

	if (process->regions->len >= MAX_REGIONS) {
		g_array_set_size(process->regions, 0);
		process->is_whole = false;
	}
	g_array_append_val(process->regions, region);
}

void codemap_advance(struct codemap *map, uint64_t time)
{
	for (struct sideband_event *event;
	     map->sideband && (event = sideband_next(map->sideband, time)); g_free(event)) {
		if (event->kind == SIDEBAND_MAP) {
			add_region(map, event);
			continue;
		}
		g_hash_table_remove(map->processes, GINT_TO_POINTER(event->pid));
		if (event->kind == SIDEBAND_FORK)
			inherit(map, event->pid, event->parent);
		else if (event->kind == SIDEBAND_EXEC)
			process_of(map, event->pid)->is_whole = true;
	}
}

static const struct region *find_region(const struct process *process, uint64_t address)
{
	for (guint left = process->regions->len; left--;) {
		const struct region *region = &g_array_index(process->regions, struct region, left);

		if (address - region->start < region->size)
			return region;
	}
	return NULL;
}

struct code_place codemap_find(struct codemap *map, int pid, uint64_t address)
{
	struct code_place place = { 0 };

	if (!map->sideband)
		return place;
	if (!find_region(process_of(map, pid), address))
		codemap_add_process(map, pid);

	const struct region *region = find_region(process_of(map, pid), address);

	if (!region)
		return place;
	place.path = region->path;
	place.offset = address - region->start + region->offset;
	place.binary = binary_of(map, pid, region);
	if (place.binary && !elffile_address_of(place.binary->file, place.offset, &place.address))
		place.binary = NULL;
	return place;
}
