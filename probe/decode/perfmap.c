#include "probe/decode/perfmap.h"

#include "dwarf/elf/rooted.h"
#include "probe/base/procs.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES (256 << 20)
#define MAX_LINE 4096

struct entry {
	uint64_t start, end;
	char name[];
};

struct perfmap {
	int pid;
	off_t done; /* so much of the file has been read */
	GTree *entries; /* which do not overlap */
};

/* Those that overlap are equal. */
static int compare(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct entry *a = left, *b = right;

	return (a->start >= b->end) - (b->start >= a->end);
}

struct perfmap *perfmap_new(int pid)
{
	struct perfmap map = { pid, .entries = g_tree_new_full(compare, NULL, g_free, NULL) };

	return g_memdup2(&map, sizeof(map));
}

void perfmap_free(struct perfmap *map)
{
	g_tree_unref(map->entries);
	g_free(map);
}

static void add_line(struct perfmap *map, char *line)
{
	uint64_t start = g_ascii_strtoull(line, &line, 16);
	uint64_t end = start + g_ascii_strtoull(line, &line, 16);
	g_autofree char *name = g_utf8_make_valid(g_strstrip(line), -1);

	if (end <= start || !*name)
		return;

	struct entry *entry = g_malloc(sizeof(*entry) + strlen(name) + 1);

	*entry = (struct entry){ start, end };
	g_strlcpy(entry->name, name, strlen(name) + 1);
	while (g_tree_remove(map->entries, entry))
		continue;
	g_tree_insert(map->entries, entry, entry);
}

/* Anybody can write in /tmp, and nobody removes the file of an earlier process with this number. */
static bool is_its_own(const struct perfmap *map, const struct stat *file)
{
	return (!file->st_uid || file->st_uid == procs_user(map->pid)) &&
	       file->st_mtime + 2 >= procs_start_time(map->pid);
}

void perfmap_update(struct perfmap *map)
{
	g_autofree char *root = g_strdup_printf("/proc/%d/root", procs_live_thread(map->pid));
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", procs_own_number(map->pid));
	int fd = rooted_open(root, path, NULL);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	struct stat status;
	char line[MAX_LINE];

	if (!file)
		return;
	if (!fstat(fd, &status) && is_its_own(map, &status)) {
		bool starts_line = true;

		map->done = status.st_size < map->done ? 0 : map->done;
		fseeko(file, map->done, SEEK_SET);
		/* The last line may be half written. */
		while (ftello(file) < MAX_BYTES && fgets(line, sizeof(line), file) && !feof(file)) {
			bool ends_line = strchr(line, '\n');

			if (starts_line)
				add_line(map, line);
			starts_line = ends_line;
			map->done = ends_line ? ftello(file) : map->done;
		}
	}
	fclose(file);
}

const char *perfmap_find(const struct perfmap *map, uint64_t address, uint64_t *offset)
{
	const struct entry *found =
		g_tree_lookup(map->entries, &(struct entry){ address, address + 1 });

	if (!found)
		return NULL;
	*offset = address - found->start;
	return g_intern_string(found->name);
}
