/* Whatever state the cache is in, the answers stay the same. */
#include "dwarf/base/progress.h"
#include "dwarf/read/cachedir.h"
#include "tests/support/sample.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough for a little over 1 MiB of .debug_info. */
#define UNITS 1000
#define FUNCTIONS_PER_UNIT 50
#define NOBODY 65534

struct setting {
	scratch *folder;
	char *cache, *program;
};

static bool worked;

static void note_work(const char *activity, double fraction G_GNUC_UNUSED)
{
	worked = worked || activity;
}

/* Its functions are PREFIX0, PREFIX1 and so on. It has no build-id. */
static void write_program(const char *path, const char *prefix, unsigned units)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	for (unsigned number = 0; number < units * FUNCTIONS_PER_UNIT;) {
		size_t unit = sample_begin_unit(&dwarf);

		for (unsigned i = 0; i < FUNCTIONS_PER_UNIT; i++, number++) {
			g_autofree char *name = g_strdup_printf("%s%u", prefix, number);

			sample_begin_function(&dwarf, name, SAMPLE_CODE + 16 * number);
			SAMPLE_PUT(dwarf.sections[SECTION_INFO], 0);
		}
		sample_end_unit(&dwarf, unit);
	}
	dwarf.compressed = g_str_equal(prefix, "function");
	sample_write(&dwarf, path);
}

static void set_up(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	setting->folder = scratch_new();
	setting->cache = g_build_filename(setting->folder, "new", "cache", NULL);
	setting->program = g_build_filename(setting->folder, "program", NULL);
	write_program(setting->program, "function", UNITS);
	g_setenv("PROBE_CACHE_DIR", setting->cache, true);
	g_unsetenv("PROBE_CACHE_MIB");
}

static void tear_down(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	scratch_remove(setting->folder);
	g_free(setting->cache);
	g_free(setting->program);
}

/* Checks some answers, and returns whether they came without inflating or scanning. */
static bool served_from_cache(const char *program, const char *prefix)
{
	worked = false;

	g_auto(view) opened = sample_view_file(program);

	g_assert_no_error(opened.error);
	for (unsigned number = 0; number < UNITS * FUNCTIONS_PER_UNIT; number += 997) {
		g_autofree char *name = g_strdup_printf("%s%u", prefix, number);
		g_autoptr(GArray) found =
			index_functions_at(debuginfo_index(opened.info), SAMPLE_CODE + 16 * number);
		Dwarf_Die die;

		g_assert_cmpuint(sample_count_functions(&opened, name), ==, 1);
		g_assert_cmpuint(found->len, ==, 1);
		g_assert_true(debuginfo_die(opened.info, g_array_index(found, die_ref, 0), &die));
		g_assert_cmpstr(dwarf_diename(&die), ==, name);
	}
	return !worked;
}

static bool served(const struct setting *setting)
{
	return served_from_cache(setting->program, "function");
}

static GPtrArray *list(const struct setting *setting, const char *pattern)
{
	g_autofree char *paths = g_build_filename(setting->cache, pattern, NULL);
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
	glob_t matches = { 0 };

	glob(paths, 0, NULL, &matches);
	for (size_t i = 0; i < matches.gl_pathc; i++)
		g_ptr_array_add(found, g_strdup(matches.gl_pathv[i]));
	globfree(&matches);
	return found;
}

static uint64_t total_size(const struct setting *setting)
{
	g_autoptr(GPtrArray) entries = list(setting, "*");
	struct stat status;
	uint64_t total = 0;

	for (guint i = 0; i < entries->len; i++)
		total += stat(entries->pdata[i], &status) == 0 ? status.st_size : 0;
	return total;
}

static void overwrite(const char *path, off_t offset)
{
	int fd = open(path, O_WRONLY);

	g_assert_cmpint(pwrite(fd, "damage", 6, offset), ==, 6);
	close(fd);
}

static void scribble(const char *path)
{
	overwrite(path, 54321);
}

/* As after a crash, nothing but the contents tells. */
static void lose_a_block(const char *path)
{
	struct stat status;

	g_assert_cmpint(stat(path, &status), ==, 0);
	overwrite(path, 300);
	g_assert_cmpint(
		utimensat(AT_FDCWD, path, (struct timespec[]){ status.st_atim, status.st_mtim }, 0),
		==, 0);
}

static void cut(const char *path)
{
	g_assert_cmpint(truncate(path, 4096), ==, 0);
}

static void empty(const char *path)
{
	g_assert_cmpint(truncate(path, 0), ==, 0);
}

static void share(const char *path)
{
	g_assert_cmpint(chmod(path, 0770), ==, 0);
}

static void give_away(const char *path)
{
	g_assert_cmpint(chown(path, NOBODY, NOBODY), ==, 0);
}

static void make_fifo(const char *path)
{
	g_assert_cmpint(unlink(path) || mkfifo(path, 0600), ==, 0);
}

typedef void (*spoiler)(const char *path);

static bool can_spoil(spoiler spoil)
{
	if (spoil == give_away && geteuid() != 0)
		g_test_skip("only root can give a file away");
	return spoil != give_away || geteuid() == 0;
}

static void test_spoiled_entry(struct setting *setting, const void *data)
{
	static const char *const patterns[] = { "*.index.*", "*.debug_info.*" };
	const spoiler spoil = (spoiler)data;

	g_assert_false(served(setting));
	for (size_t i = 0; i < G_N_ELEMENTS(patterns) && can_spoil(spoil); i++) {
		g_autoptr(GPtrArray) entries = list(setting, patterns[i]);

		g_assert_cmpuint(entries->len, ==, 1);
		spoil(entries->pdata[0]);
		g_assert_false(served(setting));
		g_assert_true(served(setting));
	}
}

static void test_spoiled_folder(struct setting *setting, const void *data)
{
	const spoiler spoil = (spoiler)data;

	if (!can_spoil(spoil))
		return;
	g_assert_false(served(setting));
	spoil(setting->cache);
	g_assert_false(served(setting));
	g_assert_false(served(setting));
}

static void test_off(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	g_setenv("PROBE_CACHE_DIR", "", true);
	g_assert_false(served(setting));
	g_assert_false(served(setting));
}

static void test_small_file(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	write_program(setting->program, "function", UNITS / 2);

	g_auto(view) opened = sample_view_file(setting->program);

	g_assert_cmpuint(sample_count_functions(&opened, "function7"), ==, 1);
	g_assert_false(g_file_test(setting->cache, G_FILE_TEST_EXISTS));
}

static void test_read_only(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	const uid_t user = geteuid();

	/* Root may write anywhere. */
	if (user == 0) {
		give_away(setting->folder);
		g_assert_cmpint(seteuid(NOBODY), ==, 0);
	}
	g_assert_cmpint(g_mkdir_with_parents(setting->cache, 0700) || chmod(setting->cache, 0500),
			==, 0);
	g_assert_false(served(setting));
	g_assert_cmpuint(total_size(setting), ==, 0);
	chmod(setting->cache, 0700);
	g_assert_false(served(setting));
	chmod(setting->cache, 0500);
	g_assert_true(served(setting));
	chmod(setting->cache, 0700);
	g_assert_cmpint(seteuid(user), ==, 0);
}

static void test_no_room(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 20, limit.rlim_max });
	g_assert_false(served(setting));
	g_assert_false(served(setting));
	setrlimit(RLIMIT_FSIZE, &limit);
	g_assert_cmpuint(total_size(setting), <, 4096);
}

/* The same inode, size and modification time. */
static void test_rebuilt_in_place(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	struct stat old;

	write_program(setting->program, "old_name", UNITS);
	g_assert_false(served_from_cache(setting->program, "old_name"));
	g_assert_true(served_from_cache(setting->program, "old_name"));
	stat(setting->program, &old);
	write_program(setting->program, "new_name", UNITS);
	utimensat(AT_FDCWD, setting->program, (struct timespec[]){ old.st_atim, old.st_mtim }, 0);
	g_assert_false(served_from_cache(setting->program, "new_name"));
}

static void test_eviction(struct setting *setting, const void *data G_GNUC_UNUSED)
{
	g_autofree char *idle = g_build_filename(setting->folder, "idle", NULL);
	g_autofree char *newest = g_build_filename(setting->folder, "newest", NULL);
	g_autofree char *foreign = g_build_filename(setting->cache, "notes", NULL);
	g_autofree char *draft = g_build_filename(setting->cache, "x" CACHEDIR_DRAFT_SUFFIX, NULL);
	g_autofree char *in_work =
		g_build_filename(setting->cache, "y" CACHEDIR_DRAFT_SUFFIX, NULL);

	write_program(idle, "function", UNITS);
	write_program(newest, "function", UNITS);
	g_assert_false(served(setting));

	const unsigned bound_mib = (2 * total_size(setting) >> 20) + 1;
	g_autofree char *bound = g_strdup_printf("%u", bound_mib);

	g_setenv("PROBE_CACHE_MIB", bound, true);
	scratch_run("touch", "-d", "yesterday", foreign, NULL);
	scratch_run("touch", "-d", "tomorrow", draft, in_work, NULL);

	int writer = open(in_work, O_RDONLY | O_CLOEXEC);

	g_assert_no_errno(flock(writer, LOCK_EX));
	g_assert_false(served_from_cache(idle, "function"));
	/* File times move in ticks. */
	g_usleep(20000);
	g_assert_true(served(setting));
	g_assert_false(served_from_cache(newest, "function"));
	g_assert_cmpuint(total_size(setting), <=, (uint64_t)bound_mib << 20);
	g_assert_true(served(setting));
	g_assert_true(served_from_cache(newest, "function"));
	g_assert_false(served_from_cache(idle, "function"));
	g_assert_true(g_file_test(foreign, G_FILE_TEST_EXISTS));
	g_assert_false(g_file_test(draft, G_FILE_TEST_EXISTS));
	g_assert_true(g_file_test(in_work, G_FILE_TEST_EXISTS));
	close(writer);
}

static void add(const char *name, void (*test)(struct setting *, const void *), spoiler spoil)
{
	g_test_add(name, struct setting, (const void *)spoil, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	progress_listen(note_work);
	add("/cache/entry/written-to", test_spoiled_entry, scribble);
	add("/cache/entry/lost-block", test_spoiled_entry, lose_a_block);
	add("/cache/entry/cut", test_spoiled_entry, cut);
	add("/cache/entry/empty", test_spoiled_entry, empty);
	add("/cache/entry/group-writable", test_spoiled_entry, share);
	add("/cache/entry/foreign", test_spoiled_entry, give_away);
	add("/cache/entry/fifo", test_spoiled_entry, make_fifo);
	add("/cache/folder/group-writable", test_spoiled_folder, share);
	add("/cache/folder/foreign", test_spoiled_folder, give_away);
	add("/cache/off", test_off, NULL);
	add("/cache/small-file", test_small_file, NULL);
	add("/cache/read-only", test_read_only, NULL);
	add("/cache/no-room", test_no_room, NULL);
	add("/cache/rebuilt-in-place", test_rebuilt_in_place, NULL);
	add("/cache/eviction", test_eviction, NULL);
	return g_test_run();
}
