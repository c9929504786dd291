#include "probe/resolve/target.h"

#include "dwarf/binary/abilities.h"
#include "dwarf/binary/linkage.h"
#include "dwarf/elf/rooted.h"
#include "probe/base/procs.h"
#include "probe/resolve/overlay.h"
#include "probe/resolve/pages.h"
#include "probe/resolve/target_kernel.h"
#include "tracefs/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/*
 * -D asks no kernel. A trace of a process asks that. But its descendants may yet start programs
 * that have one, and that use its libraries.
 */
static bool may_have_shadow_stack(const struct query *query, const struct binary *binary)
{
	const GArray *pids = query->setting.is_confined ? query->pids : NULL;
	uint64_t inode = binary->file->id.inode;

	if (!query->setting.is_live)
		return false;
	if (pids && procs_find(pids, inode, procs_has_shadow_stack))
		return true;
	if ((pids && linkage_is_program(binary)) || !kernel_allows_shadow_stacks())
		return false;
	return abilities_allows_shadow_stack(binary) ||
	       (!pids && procs_find(NULL, inode, procs_has_shadow_stack));
}

/* Takes over `fd`. One inode is one target, by whichever path it was reached. */
static struct target *adopt_file(struct targets *targets, int fd, const char *root,
				 const char *path, GError **error)
{
	g_autoptr(elffile) file = elffile_adopt(fd, path, error);

	if (!file)
		return NULL;

	g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT ":%" G_GUINT64_FORMAT ":%s",
					       file->id.device, file->id.inode, path);
	struct search search = { (char *)root, (char *)targets->query->symfs };
	struct target *target = g_hash_table_lookup(targets->open, key);

	if (!target) {
		struct binary *binary =
			binary_new(BINARY_USER, g_steal_pointer(&file), path, &search, error);

		if (binary)
			binary->may_have_shadow_stack =
				may_have_shadow_stack(targets->query, binary);
		target = targets_keep(targets, key, binary);
	}
	if (target && root && !target->record.root) {
		target->record.root = g_strdup(root);
		target->record.reach = g_build_filename(root, path, NULL);
	}
	return target;
}

struct target *target_at_path(struct targets *targets, const char *root, const char *path,
			      GError **error)
{
	int fd = rooted_open(root, path, error);
	g_autofree char *real = fd < 0 ? NULL : rooted_path_of(root, fd);

	/* A path through /proc can reach a file that has no name here. */
	if (real && !root && g_str_has_prefix(path, "/proc/")) {
		struct stat by_path, by_name;

		if (fstat(fd, &by_path) || stat(real, &by_name) ||
		    by_path.st_ino != by_name.st_ino || by_path.st_dev != by_name.st_dev)
			g_clear_pointer(&real, g_free);
	}

	g_autofree char *absolute = g_canonicalize_filename(path, root ? "/" : NULL);

	return fd < 0 ? NULL : adopt_file(targets, fd, root, real ?: absolute, error);
}

static bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_ino == second.st_ino &&
	       first.st_dev == second.st_dev;
}

/* NULL when the process sees the same files as this one. */
static char *root_of(int pid)
{
	int thread = procs_live_thread(pid);
	g_autofree char *root = g_strdup_printf("/proc/%d/root", thread);
	g_autofree char *mounts = g_strdup_printf("/proc/%d/ns/mnt", thread);

	return same_file(root, "/") && same_file(mounts, "/proc/self/ns/mnt")
		       ? NULL
		       : g_steal_pointer(&root);
}

static bool check_process(int pid, GError **error)
{
	g_autofree char *root = g_strdup_printf("/proc/%d/root", procs_live_thread(pid));

	if (faccessat(AT_FDCWD, root, F_OK, AT_EACCESS) == 0)
		return true;
	return errno == ENOENT ? fail(error, "there is no process %d", pid)
			       : fail(error, "cannot look into process %d: %s\nrun probe as root",
				      pid, g_strerror(errno));
}

static bool is_at(const char *root, const char *path, int fd)
{
	int other = rooted_open(root, path, NULL);
	struct stat mapped, named;
	bool is_same = other >= 0 && fstat(fd, &mapped) == 0 && fstat(other, &named) == 0 &&
		       mapped.st_ino == named.st_ino && mapped.st_dev == named.st_dev;

	if (other >= 0)
		close(other);
	return is_same;
}

/* map_files is for root alone; others can still read a program, or a library that is in place. */
static int open_mapping(int pid, const char *root, const struct mapping *mapping, GError **error)
{
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", procs_live_thread(pid));
	int fd = elffile_open_regular(mapping->reach, NULL);
	struct stat status;

	for (int attempt = 0; fd < 0 && attempt < 2; attempt++) {
		fd = attempt ? rooted_open(root, mapping->path, NULL)
			     : elffile_open_regular(program, NULL);
		if (fd >= 0 && (fstat(fd, &status) || status.st_ino != mapping->inode)) {
			close(fd);
			fd = -1;
		}
	}
	if (fd < 0)
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "cannot open %s as process %d has it mapped\nrun probe as root",
			    mapping->path, pid);
	return fd;
}

struct target *target_of_mapping(struct targets *targets, int pid, const struct mapping *mapping,
				 GError **error)
{
	g_autofree char *root = root_of(pid);
	int fd = open_mapping(pid, root, mapping, error);

	if (fd < 0)
		return NULL;

	g_autofree char *path = rooted_path_of(root, fd) ?: g_strdup(mapping->path);
	bool is_in_place = is_at(root, path, fd);
	bool is_deleted = !is_in_place && g_str_has_suffix(path, DELETED);

	if (is_deleted)
		path[strlen(path) - strlen(DELETED)] = '\0';

	int thread = procs_live_thread(pid);
	bool is_copied_up = overlay_is_copied_up(thread, mapping, fd);
	g_autofree char *lower = is_copied_up ? overlay_find_lower(thread, mapping, path) : NULL;

	if (lower) {
		close(fd);
		if ((fd = elffile_open_regular(lower, error)) < 0)
			return NULL;
	}

	struct target *target = adopt_file(targets, fd, root, path, error);

	if (target)
		target->is_copied_up = is_copied_up && !lower;
	if (target && lower && g_strcmp0(target->record.reach, lower) != 0)
		report_warning("overlayfs has copied %s up since process %d started\n"
			       "taking the file whose pages it still runs, %s",
			       target->binary->path, pid, failure_one_line(lower));
	if (target && (lower || !is_in_place)) {
		g_free(target->record.reach);
		target->record.reach = g_strdup(lower ?: mapping->reach);
		target->is_deleted = is_deleted;
	}
	return target;
}

/* `libc` is libc.so.6 and libc-2.31.so, but not libcap.so. */
static bool mapping_is_called(const struct mapping *mapping, const char *root, const char *name)
{
	g_autofree char *path =
		g_strndup(mapping->path,
			  strlen(mapping->path) -
				  (g_str_has_suffix(mapping->path, DELETED) ? strlen(DELETED) : 0));
	const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	if (!strchr(name, '/'))
		return g_str_has_prefix(file, name) &&
		       (!file[strlen(name)] ||
			(strstr(file, ".so") && strchr(".-", file[strlen(name)])));

	int fd = rooted_open(root, name, NULL);
	g_autofree char *real = fd < 0 ? g_canonicalize_filename(name, root ? "/" : NULL)
				       : rooted_path_of(root, fd);

	if (fd >= 0)
		close(fd);
	return g_strcmp0(real, path) == 0 || strcmp(name, path) == 0;
}

/* The program first, then its libraries; with `name`, only those that go by it. */
static GPtrArray *choose_mappings(int pid, const GPtrArray *mappings, const char *name)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", procs_live_thread(pid));
	g_autofree char *program = g_file_read_link(link, NULL);
	g_autofree char *root = root_of(pid);
	GPtrArray *chosen = g_ptr_array_new();

	for (guint i = 0; i < mappings->len; i++) {
		struct mapping *mapping = mappings->pdata[i];

		if (!name || mapping_is_called(mapping, root, name))
			g_ptr_array_insert(chosen, g_strcmp0(program, mapping->path) == 0 ? 0 : -1,
					   mapping);
	}
	return chosen;
}

static bool exists(const char *root, const char *path)
{
	g_autoptr(GError) error = NULL;
	int fd = rooted_open(root, path, &error);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static char *find_by_name(const char *root, const char *name)
{
	g_auto(GStrv) folders = g_strsplit((root ? NULL : g_getenv("PATH")) ?: USUAL_PATH, ":", -1);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);

		if (exists(root, path))
			return g_steal_pointer(&path);
	}
	return linkage_find_library(root, name);
}

/* The kernel plants a trace's probes when the process maps the file. */
/* A name that is no file here may be a program on PATH, or a library's short name. */
static struct target *open_in_root(struct targets *targets, const char *root, const char *name,
				   GError **error)
{
	g_autofree char *found =
		strchr(name, '/') || exists(root, name) ? NULL : find_by_name(root, name);

	return target_at_path(targets, root, found ?: name, error);
}

static struct target *open_awaited(struct targets *targets, const char *name)
{
	const struct query *query = targets->query;

	if (!query->setting.is_confined || query->is_one_of_several)
		return NULL;

	g_autofree char *root = root_of(query->pid);
	struct target *target = open_in_root(targets, root, name, NULL);

	if (target && !target->is_awaited)
		report_warning("process %d has not mapped %s, which is traced once it is loaded",
			       query->pid, target->binary->path);
	if (target)
		target->is_awaited = true;
	return target;
}

static bool try_process(struct targets *targets, const char *name, target_attempt attempt,
			void *data, GError **error)
{
	int pid = targets->query->pid;

	if (!check_process(pid, error))
		return false;

	g_autoptr(GPtrArray) mappings = procs_mappings_with_displaced(pid);
	g_autoptr(GPtrArray) chosen = choose_mappings(pid, mappings, name);
	g_autoptr(GError) first = NULL;
	struct target *awaited = name && !chosen->len ? open_awaited(targets, name) : NULL;

	if (awaited)
		return attempt(awaited, data, error);
	if (!chosen->len)
		return name ? fail_as(FAILURE_NOT_FOUND, error,
				      "process %d has no file '%s' mapped\n`probe -p %d --buildid-list` shows its files",
				      pid, name, pid)
			    : fail_as(FAILURE_NOT_FOUND, error,
				      "process %d has no program: it is a kernel thread, or has ended\nuse --kernel to probe the kernel",
				      pid);
	for (guint i = 0; i < chosen->len; i++) {
		g_autoptr(GError) cause = NULL;
		struct target *target = target_of_mapping(targets, pid, chosen->pdata[i], &cause);

		if (target)
			pages_note(target, mappings, chosen->pdata[i]);
		if (target && attempt(target, data, &cause))
			return true;
		if (target && !g_error_matches(cause, FAILURE, FAILURE_NOT_FOUND)) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return false;
		}
		if (!first)
			first = g_steal_pointer(&cause);
	}
	if (chosen->len > 1)
		failure_hint(
			&first,
			"nor is it in the %u other files of process %d; for the kernel, add --kernel",
			chosen->len - 1, pid);
	g_propagate_error(error, g_steal_pointer(&first));
	return false;
}

static struct target *from_perf_cache(struct targets *targets, const char *name, GError **error)
{
	g_autofree char *path = g_canonicalize_filename(name, NULL);
	g_autoptr(GPtrArray) copies = debugfile_cached_copies(path);

	if (copies->len > 1)
		failure_hint(error,
			     "perf's build-id cache has several builds of it; name one with -x:");
	for (guint i = 0; copies->len > 1 && i < copies->len; i++)
		failure_hint(error, "  %s", (char *)copies->pdata[i]);

	int fd = copies->len == 1 ? elffile_open_regular(copies->pdata[0], NULL) : -1;
	struct target *target = fd < 0 ? NULL : adopt_file(targets, fd, NULL, path, NULL);

	if (!target)
		return NULL;
	g_clear_error(error);
	if (!target->is_cached_copy)
		report_warning("%s is gone; reading the copy in perf's build-id cache, %s", path,
			       (char *)copies->pdata[0]);
	target->is_cached_copy = true;
	return target;
}

static struct target *open_named(struct targets *targets, const char *name, GError **error)
{
	const struct query *query = targets->query;

	if (query->target_ns && !check_process(query->target_ns, error))
		return NULL;

	g_autofree char *root = query->target_ns ? root_of(query->target_ns) : NULL;
	g_autofree char *mirrored =
		query->symfs && !root ? g_build_filename(query->symfs, name, NULL) : NULL;
	g_autoptr(GError) cause = NULL;
	struct target *target = open_in_root(targets, root, name, &cause);
	bool is_missing = g_error_matches(cause, FAILURE, FAILURE_NOT_FOUND);

	if (is_missing && mirrored)
		target = target_at_path(targets, NULL, mirrored, NULL);
	if (is_missing && !target && !root)
		target = from_perf_cache(targets, name, &cause);
	if (is_missing && !strchr(name, '/'))
		failure_hint(&cause, "nor is there a program on PATH or a library of that name");
	if (!target)
		g_propagate_error(error, g_steal_pointer(&cause));
	return target;
}

bool target_is_user(const struct query *query, const struct request *request)
{
	return request->exec || ((query->pid || query->cgroup) && !request->module &&
				 !request->is_kernel && !query->kernel && !query->vmlinux);
}

bool target_try(struct targets *targets, const struct request *request, const char *function,
		target_attempt attempt, void *data, GError **error)
{
	if (!target_is_user(targets->query, request))
		return target_kernel_try(targets, request->module, function, attempt, data, error);
	if (targets->query->pid)
		return try_process(targets, request->exec, attempt, data, error);
	if (!request->exec)
		return fail(error,
			    "%s is empty, so it has no program\nname one with -x, or add --kernel",
			    targets->query->cgroup);

	struct target *target = open_named(targets, request->exec, error);

	return target && attempt(target, data, error);
}

static bool take_target(struct target *target, void *data, GError **error G_GNUC_UNUSED)
{
	*(struct target **)data = target;
	return true;
}

struct target *target_first(struct targets *targets, const struct request *request, GError **error)
{
	struct target *target = NULL;

	target_try(targets, request, NULL, take_target, &target, error);
	return target;
}
