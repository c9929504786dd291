#include "probe/base/procs.h"

#include "dwarf/base/cursor.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_TIME_FIELD 22 /* of /proc/PID/stat */
/* The number that the kernel gives its first PID namespace. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

#define MAX_NAMED 3
#define MAX_COMM 15

GArray *procs_numbers_in(const char *folder)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	guint64 number;

	for (const char *name; entries && (name = g_dir_read_name(entries));)
		if (g_ascii_string_to_unsigned(name, 10, 0, INT_MAX, &number, NULL))
			g_array_append_vals(numbers, &(int){ (int)number }, 1);
	return numbers;
}

static char *read_of(int pid, const char *file)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static int status_number(int pid, const char *label)
{
	g_autofree char *status = read_of(pid, "status");
	const char *line = strstr(status, label);

	return line ? (int)g_ascii_strtoll(line + strlen(label), NULL, 10) : 0;
}

static int parent_of(int pid)
{
	return status_number(pid, "\nPPid:");
}

int procs_tgid(int tid)
{
	return status_number(tid, "\nTgid:");
}

int procs_own_number(int pid)
{
	g_autofree char *status = read_of(pid, "status");
	char *numbers = strstr(status, "\nNSpid:");

	if (!numbers)
		return pid;
	numbers[1 + strcspn(numbers + 1, "\n")] = '\0';
	return (int)g_ascii_strtoll(strrchr(numbers, '\t') ?: "", NULL, 10);
}

uid_t procs_user(int pid)
{
	return (uid_t)status_number(pid, "\nUid:");
}

time_t procs_start_time(int pid)
{
	g_autofree char *line = read_of(pid, "stat");
	const char *field = strrchr(line, ')');
	struct timespec uptime;

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return time(NULL) - uptime.tv_sec +
	       (field ? g_ascii_strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) : uptime.tv_sec);
}

void procs_pid_namespace(uint64_t *device, uint64_t *inode)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE)
		return;
	*device = namespace.st_dev;
	*inode = namespace.st_ino;
}

bool procs_is_in_pid_namespace(void)
{
	uint64_t device = 0, inode = 0;

	procs_pid_namespace(&device, &inode);
	return inode;
}

bool procs_is_in_inner_pid_namespace(int tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", tid);
	struct stat own, its;

	return !stat("/proc/self/ns/pid", &own) && !stat(path, &its) && own.st_ino != its.st_ino;
}

bool procs_are_own(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return self && g_ascii_strtoll(self, NULL, 10) == getpid();
}

static bool is_alive(int thread)
{
	g_autofree char *root = g_strdup_printf("/proc/%d/root", thread);

	return access(root, F_OK) == 0 || errno != ENOENT;
}

/* The kernel cuts a name short, so a long one is also looked for in the command line. */
static bool is_named(int pid, const char *name)
{
	g_autofree char *comm = read_of(pid, "comm");
	g_autofree char *wanted = g_strdup_printf("%.*s\n", MAX_COMM, name);

	if (!g_str_equal(comm, wanted) || strlen(name) <= MAX_COMM)
		return g_str_equal(comm, wanted);

	g_autofree char *words = read_of(pid, "cmdline");
	g_autofree char *program = g_path_get_basename(words);

	return g_str_equal(program, name);
}

GArray *procs_named(const char *name)
{
	GArray *named = procs_numbers_in("/proc");

	for (guint left = named->len; left--;)
		if (g_array_index(named, int, left) == getpid() ||
		    !is_named(g_array_index(named, int, left), name) ||
		    !is_alive(procs_live_thread(g_array_index(named, int, left))))
			g_array_remove_index(named, left);
	return named;
}

GArray *procs_children(int pid)
{
	GArray *children = procs_numbers_in("/proc");

	for (guint left = children->len; left--;)
		if (parent_of(g_array_index(children, int, left)) != pid)
			g_array_remove_index(children, left);
	return children;
}

static bool descends_from(int pid, GHashTable *ancestors, GHashTable *parents)
{
	/* The table is no snapshot, so reused numbers could make a circle of it. */
	for (guint left = g_hash_table_size(parents); left && pid && pid != getpid(); left--) {
		if (g_hash_table_contains(ancestors, GINT_TO_POINTER(pid)))
			return true;
		pid = GPOINTER_TO_INT(g_hash_table_lookup(parents, GINT_TO_POINTER(pid)));
	}
	return false;
}

static void add_threads(GArray *family, int pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GArray) threads = procs_numbers_in(folder);

	g_array_append_vals(family, threads->data, threads->len);
}

static GArray *family_processes(const GArray *roots)
{
	g_autoptr(GHashTable) ancestors = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) all = procs_numbers_in("/proc");
	const int *pids = (const int *)(void *)all->data;
	GArray *family = g_array_new(FALSE, FALSE, sizeof(int));

	g_array_append_vals(family, roots->data, roots->len);
	for (guint i = 0; i < roots->len; i++)
		g_hash_table_add(ancestors, GINT_TO_POINTER(g_array_index(roots, int, i)));
	for (guint i = 0; i < all->len; i++)
		g_hash_table_insert(parents, GINT_TO_POINTER(pids[i]),
				    GINT_TO_POINTER(parent_of(pids[i])));
	for (guint i = 0; i < all->len; i++)
		if (!g_hash_table_contains(ancestors, GINT_TO_POINTER(pids[i])) &&
		    descends_from(pids[i], ancestors, parents))
			g_array_append_val(family, pids[i]);
	return family;
}

GArray *procs_family(const GArray *roots)
{
	g_autoptr(GArray) processes = family_processes(roots);
	GArray *family = g_array_new(FALSE, FALSE, sizeof(int));

	for (guint i = 0; i < processes->len; i++)
		add_threads(family, g_array_index(processes, int, i));
	return family;
}

static void free_mapping(void *data)
{
	struct mapping *mapping = data;

	g_free(mapping->path);
	g_free(mapping->reach);
	g_free(mapping);
}

/* proc_pid_syscall(5): the last two words are the stack pointer and the program counter. */
uint64_t procs_stack_pointer(int tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/syscall", tid), *text = NULL;
	g_auto(GStrv) words =
		g_file_get_contents(path, &text, NULL, NULL) ? g_strsplit(text, " ", -1) : NULL;
	guint count = words ? g_strv_length(words) : 0;

	return count > 2 ? g_ascii_strtoull(words[count - 2], NULL, 16) : 0;
}

/* Unlike process_vm_readv(2), this does not wait for the process's own userfaultfd. */
bool procs_read(int tid, uint64_t address, void *to, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_read = fd >= 0 && pread(fd, to, size, (off_t)address) == (ssize_t)size;

	if (fd >= 0)
		close(fd);
	return is_read;
}

int procs_live_thread(int pid)
{
	if (is_alive(pid))
		return pid;

	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int));

	add_threads(threads, pid);
	for (guint i = 0; i < threads->len; i++)
		if (is_alive(g_array_index(threads, int, i)))
			return g_array_index(threads, int, i);
	return pid;
}

/* `55d0c2a01000-55d0c2a02000 r-xp 00001000 08:01 1234    /usr/bin/cat` */
static void add_mapping(GPtrArray *mappings, int pid, const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 6);

	if (g_strv_length(words) < 5 || !strchr(words[0], '-'))
		return;

	struct mapping *mapping = g_new(struct mapping, 1);

	mapping->start = g_ascii_strtoull(words[0], NULL, 16);
	mapping->end = g_ascii_strtoull(strchr(words[0], '-') + 1, NULL, 16);
	mapping->offset = g_ascii_strtoull(words[2], NULL, 16);
	mapping->inode = g_ascii_strtoull(words[4], NULL, 10);
	mapping->path = g_strdup(words[5] ? g_strchug(words[5]) : "");
	mapping->reach = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
					 mapping->start, mapping->end);
	mapping->is_code = strchr(words[1], 'x');
	mapping->takes_uprobes = g_str_has_suffix(words[1], "-xp");
	g_ptr_array_add(mappings, mapping);
}

/* Code that was moved lies beside its file's data. On hugetlbfs it is a file that has been deleted.
 */
static bool borders_moved_code(const GPtrArray *all, guint position)
{
	for (guint i = position - (position > 0); i <= position + 1 && i < all->len; i++) {
		const struct mapping *other = all->pdata[i];

		if (other->is_code && (other->inode ? g_str_has_suffix(other->path, PROCS_DELETED)
						    : !g_str_has_prefix(other->path, "[v")))
			return true;
	}
	return false;
}

/* The array does not free them. */
static GPtrArray *read_maps(int pid)
{
	GPtrArray *all = g_ptr_array_new();
	int thread = procs_live_thread(pid);
	g_autofree char *text = read_of(thread, "maps");
	char *rest;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		add_mapping(all, thread, line);
	return all;
}

static GPtrArray *read_mappings(int pid, bool with_displaced)
{
	g_autoptr(GPtrArray) all = read_maps(pid);
	g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *chosen = g_ptr_array_new_with_free_func(free_mapping);
	g_autofree bool *is_chosen = g_new0(bool, all->len + 1);

	for (guint i = 0; i < all->len; i++) {
		struct mapping *mapping = all->pdata[i];

		is_chosen[i] = mapping->is_code && *mapping->path;
		if (is_chosen[i])
			g_hash_table_add(listed, mapping->path);
	}
	for (guint i = 0; with_displaced && i < all->len; i++) {
		struct mapping *mapping = all->pdata[i];

		is_chosen[i] |= mapping->inode && borders_moved_code(all, i) &&
				g_hash_table_add(listed, mapping->path);
	}
	for (guint i = 0; i < all->len; i++) {
		if (is_chosen[i])
			g_ptr_array_add(chosen, all->pdata[i]);
		else
			free_mapping(all->pdata[i]);
	}
	return chosen;
}

GPtrArray *procs_mappings(int pid)
{
	return read_mappings(pid, false);
}

GPtrArray *procs_mappings_with_displaced(int pid)
{
	return read_mappings(pid, true);
}

GPtrArray *procs_mappings_around(int pid, const struct mapping *mapping)
{
	GPtrArray *all = read_maps(pid);
	guint first = 0, end = 0;

	g_ptr_array_set_free_func(all, free_mapping);
	while (end < all->len) {
		const struct mapping *each = all->pdata[end];
		bool is_of_file =
			each->inode == mapping->inode && strcmp(each->path, mapping->path) == 0;

		if (!is_of_file && each->start > mapping->start)
			break;
		end++;
		first = is_of_file ? first : end;
	}
	g_ptr_array_set_size(all, (int)end);
	return first ? g_ptr_array_remove_range(all, 0, first) : all;
}

GPtrArray *procs_all_mappings(void)
{
	GPtrArray *all = g_ptr_array_new_with_free_func(free_mapping);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) pids = procs_numbers_in("/proc");

	for (guint i = 0; i < pids->len; i++) {
		g_autoptr(GPtrArray) mappings = procs_mappings(g_array_index(pids, int, i));

		for (guint left = mappings->len; left--;) {
			const struct mapping *mapping = mappings->pdata[left];

			if (g_hash_table_add(seen, g_strdup_printf("%" PRIu64 "%s", mapping->inode,
								   mapping->path)))
				g_ptr_array_add(all, g_ptr_array_steal_index_fast(mappings, left));
		}
	}
	return all;
}

/* `test` is given the path of each of its descriptors in turn. */
static bool any_descriptor(int pid, bool (*test)(const char *link, const void *data),
			   const void *data)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", procs_live_thread(pid));
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *link = g_build_filename(folder, name, NULL);

		if (test(link, data))
			return true;
	}
	return false;
}

static bool leads_to(const char *link, const void *text)
{
	g_autofree char *target = g_file_read_link(link, NULL);

	return g_strcmp0(target, text) == 0;
}

bool procs_uses_userfaultfd(int pid)
{
	return any_descriptor(pid, leads_to, "anon_inode:[userfaultfd]");
}

/* The link's own permissions are the mode that it was opened in: proc_pid_fd(5). */
static bool writes_to(const char *link, const void *data)
{
	const struct stat *file = data;
	struct stat status;

	return !lstat(link, &status) && status.st_mode & S_IWUSR && !stat(link, &status) &&
	       status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

int procs_writer_of(uint64_t device, uint64_t inode)
{
	g_autoptr(GArray) pids = procs_numbers_in("/proc");
	struct stat file = { .st_dev = device, .st_ino = inode };

	for (guint i = 0; i < pids->len; i++)
		if (any_descriptor(g_array_index(pids, int, i), writes_to, &file))
			return g_array_index(pids, int, i);
	return 0;
}

/* Documentation/arch/x86/shstk.rst */
bool procs_has_shadow_stack(int pid)
{
	g_autofree char *status = read_of(procs_live_thread(pid), "status");

	return g_regex_match_simple("^x86_Thread_features:.*\\bshstk\\b", status,
				    G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

static bool runs_inode(int pid, uint64_t inode)
{
	g_autoptr(GPtrArray) mappings = procs_mappings(pid);

	for (guint i = 0; i < mappings->len; i++)
		if (((const struct mapping *)mappings->pdata[i])->inode == inode)
			return true;
	return false;
}

int procs_find(const GArray *roots, uint64_t inode, bool (*test)(int pid))
{
	g_autoptr(GArray) pids = roots ? family_processes(roots) : procs_numbers_in("/proc");

	for (guint i = 0; i < pids->len; i++) {
		int pid = g_array_index(pids, int, i);

		if ((roots || runs_inode(pid, inode)) && test(pid))
			return pid;
	}
	return 0;
}

char *procs_using_perf(void)
{
	g_autoptr(GArray) pids = procs_numbers_in("/proc");
	GString *users = g_string_new(NULL);
	unsigned count = 0;

	for (guint i = 0; i < pids->len && count < MAX_NAMED; i++) {
		int pid = g_array_index(pids, int, i);

		if (!any_descriptor(pid, leads_to, "anon_inode:[perf_event]"))
			continue;

		g_autofree char *name = g_strchomp(read_of(pid, "comm"));
		g_autofree char *shown = g_strescape(name, NULL);

		g_string_append_printf(users, "%s%s (pid %d)", count++ ? ", " : "", shown, pid);
	}
	return g_string_free(users, !count);
}

char *procs_online_cpus(void)
{
	char *list = NULL;

	g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL);
	return list;
}

char *procs_name(int pid)
{
	return g_strchomp(read_of(pid, "comm"));
}

uint64_t procs_entry_point(int pid, unsigned word_size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
	g_autofree char *pairs = NULL;
	size_t size = 0;

	g_file_get_contents(path, &pairs, &size, NULL);
	for (struct cursor cursor = cursor_at((struct bytes){ (const uint8_t *)pairs, size }, 0,
					      G_BYTE_ORDER == G_BIG_ENDIAN);
	     cursor_left(&cursor);) {
		uint64_t key = cursor_number(&cursor, word_size);
		uint64_t value = cursor_number(&cursor, word_size);

		if (key == AT_ENTRY)
			return value;
	}
	return 0;
}
