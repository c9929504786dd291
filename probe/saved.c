#include "probe/saved.h"

#include "probe/adopt.h"
#include "probe/grouping.h"
#include "probe/json.h"
#include "probe/planfile.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/file.h>

#define EXTENSION ".json"

static char *folder_path(void)
{
	return g_build_filename(g_get_user_data_dir(), "probe", "saved", NULL);
}

static char *path_of(const char *build_id)
{
	g_autofree char *folder = folder_path();

	return g_strdup_printf("%s/%s" EXTENSION, folder, build_id);
}

/* Empty when nothing is saved. A file that cannot be read is an error, and so is never overwritten.
 */
static GPtrArray *load(const char *path, GError **error)
{
	if (!g_file_test(path, G_FILE_TEST_EXISTS))
		return plan_event_array();

	int fd = elffile_open_regular(path, error);
	g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, error);
	GPtrArray *events = file ? planfile_parse(g_mapped_file_get_contents(file) ?: "",
						  g_mapped_file_get_length(file), error)
				 : NULL;

	if (fd >= 0)
		close(fd);
	if (!events)
		g_prefix_error(error, "cannot use the saved probes in %s: ", path);
	return events;
}

static bool store(const char *path, const GPtrArray *events, GError **error)
{
	if (!events->len)
		return g_unlink(path) == 0 ||
		       fail(error, "cannot remove %s: %s", path, g_strerror(errno));

	json_object *document = planfile_format(events, false);
	bool is_written = g_file_set_contents_full(
		path,
		json_object_to_json_string_ext(document, JSON_C_TO_STRING_PRETTY |
								 JSON_C_TO_STRING_NOSLASHESCAPE),
		-1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);

	json_object_put(document);
	return is_written;
}

/* Held until the process ends. */
static bool lock_folder(GError **error)
{
	static int fd = -1;
	g_autofree char *folder = folder_path();

	if (fd < 0 && g_mkdir_with_parents(folder, 0700) == 0)
		fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return (fd >= 0 && flock(fd, LOCK_EX) == 0) ||
	       fail(error, "cannot save probes in %s: %s", folder, g_strerror(errno));
}

bool saved_check(const GPtrArray *events, GError **error)
{
	const char *checked = "";

	for (guint i = 0; i < events->len; i++) {
		const struct plan_binary *binary = &((struct plan_event *)events->pdata[i])->binary;

		if (!binary->id.build_id[0])
			return fail(error, "%s has no build-id, which --cache saves probes under",
				    binary->path ?: "the kernel");
		if (strcmp(checked, binary->id.build_id) == 0)
			continue;
		checked = binary->id.build_id;

		g_autofree char *path = path_of(checked);
		g_autoptr(GPtrArray) earlier = load(path, error);

		if (!earlier)
			return false;
	}
	return lock_folder(error);
}

static bool is_replaced(const struct plan_event *old, const GPtrArray *events)
{
	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];

		if (strcmp(event->binary.id.build_id, old->binary.id.build_id) == 0 &&
		    (g_strcmp0(event->spec, old->spec) == 0 ||
		     (strcmp(event->group, old->group) == 0 &&
		      strcmp(event->name, old->name) == 0)))
			return true;
	}
	return false;
}

static bool store_build(const char *build_id, const GPtrArray *events, GError **error)
{
	g_autofree char *path = path_of(build_id);
	g_autoptr(GPtrArray) all = load(path, error);

	if (!all)
		return false;
	for (guint i = all->len; i-- > 0;)
		if (is_replaced(all->pdata[i], events))
			g_ptr_array_remove_index(all, i);
	for (guint i = 0; i < events->len; i++)
		if (strcmp(((struct plan_event *)events->pdata[i])->binary.id.build_id, build_id) ==
		    0)
			g_ptr_array_add(all, plan_event_ref(events->pdata[i]));
	return store(path, all, error);
}

bool saved_store(const GPtrArray *events, GError **error)
{
	g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < events->len; i++) {
		char *build_id = ((struct plan_event *)events->pdata[i])->binary.id.build_id;

		if (g_hash_table_add(done, build_id) && !store_build(build_id, events, error))
			return false;
	}
	return true;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *all_paths(void)
{
	g_autofree char *folder = folder_path();
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (const char *entry; entries && (entry = g_dir_read_name(entries));)
		if (g_str_has_suffix(entry, EXTENSION))
			g_ptr_array_add(paths, g_build_filename(folder, entry, NULL));
	g_ptr_array_sort(paths, compare_paths);
	return paths;
}

static void print_events(const GPtrArray *events)
{
	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];
		const struct plan_binary *binary = &event->binary;
		g_autoptr(spec) spec = event->spec ? spec_parse(event->spec, NULL) : NULL;

		if (!i ||
		    strcmp(binary->id.build_id,
			   ((struct plan_event *)events->pdata[i - 1])->binary.id.build_id) != 0)
			report_output("%s (%s):", binary->path ?: binary->module ?: "[kernel.kallsyms]", binary->id.build_id);
		if (spec) {
			g_clear_pointer(&spec->group, g_free);
			g_clear_pointer(&spec->event, g_free);
		}

		g_autofree char *text = spec ? spec_format(spec) : NULL;

		report_output("%s:%s=%s", event->group, event->name, text ?: "?");
	}
}

bool saved_list(const struct options *options, const struct filter *filter, GError **error)
{
	g_autoptr(GPtrArray) paths = all_paths();
	g_autoptr(GPtrArray) chosen = plan_event_array();

	for (guint p = 0; p < paths->len; p++) {
		g_autoptr(GPtrArray) events = load(paths->pdata[p], error);

		if (!events)
			return false;
		for (guint i = 0; i < events->len; i++) {
			struct plan_event *event = events->pdata[i];

			if (filter_matches_event(filter, event->group, event->name))
				g_ptr_array_add(chosen, plan_event_ref(event));
		}
	}
	if (options->json)
		json_print(planfile_format(chosen, false));
	else
		print_events(chosen);
	return true;
}

static bool take_matches(const char *glob, const GPtrArray *files, GPtrArray *removed,
			 GHashTable *changed, GError **error)
{
	g_autoptr(filter) filter = filter_parse(glob + (*glob == '%'), error);
	guint before = removed->len;

	for (guint f = 0; filter && f < files->len; f++) {
		GPtrArray *events = files->pdata[f];

		for (guint i = 0; i < events->len; i++) {
			struct plan_event *event = events->pdata[i];

			if (!filter_matches_event(filter, event->group, event->name))
				continue;
			g_ptr_array_add(removed, g_ptr_array_steal_index(events, i--));
			g_hash_table_add(changed, events);
		}
	}
	return filter &&
	       (removed->len > before ||
		fail(error, "no saved probe matches '%s'\n`probe --cache -l` lists them", glob));
}

bool saved_delete(const struct options *options, GError **error)
{
	if (!lock_folder(error))
		return false;

	g_autoptr(GPtrArray) paths = all_paths();
	g_autoptr(GPtrArray) files =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) removed = plan_event_array();
	g_autoptr(GHashTable) changed = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < paths->len; i++) {
		GPtrArray *events = load(paths->pdata[i], error);

		if (!events)
			return false;
		g_ptr_array_add(files, events);
	}
	for (guint i = 0; i < options->deletions->len; i++)
		if (!take_matches(options->deletions->pdata[i], files, removed, changed, error))
			return false;
	for (guint i = 0; !options->dry_run && i < files->len; i++)
		if (g_hash_table_contains(changed, files->pdata[i]) &&
		    !store(paths->pdata[i], files->pdata[i], error))
			return false;
	if (options->json)
		json_print(planfile_format(removed, false));
	for (guint i = 0; !options->json && i < removed->len; i++)
		report_line("Removed cached event: %s:%s",
			    ((struct plan_event *)removed->pdata[i])->group,
			    ((struct plan_event *)removed->pdata[i])->name);
	return true;
}

static bool is_wanted(const struct spec *spec, const char *text, const struct plan_event *event)
{
	if (spec->kind != SPEC_MARKER)
		return g_strcmp0(text, event->spec) == 0;
	return !spec->arguments->len &&
	       (!spec->provider || fnmatch(spec->provider, event->group, 0) == 0) &&
	       (fnmatch(spec->name, event->name, 0) == 0 ||
		(event->stem && fnmatch(spec->name, event->stem, 0) == 0));
}

/* What the user's own store has for the kernel is for the build that it is filed under. */
static bool fit(struct target *target, struct plan_event *event, GError **error)
{
	if ((event->binary.kind == TARGET_USER) != (target->binary->kind == BINARY_USER))
		return fail(error, "the saved probe %s:%s is for another kind of binary",
			    event->group, event->name);
	if (event->binary.kind == TARGET_USER)
		return adopt_for_binary(target, event, error);
	return !target->is_running_kernel || adopt_for_kernel(event, error);
}

bool saved_replay(struct targets *targets, const struct request *request, const struct spec *spec,
		  struct plan *plan, bool *is_found, GError **error)
{
	struct target *target = target_first(targets, request, NULL);

	/* With debug info, a spec that was refused is not let in by an old answer. */
	if (!target || !target->record.id.build_id[0] ||
	    (spec->kind != SPEC_MARKER && binary_debuginfo(target->binary, NULL)))
		return true;

	g_autofree char *path = path_of(target->record.id.build_id);
	g_autofree char *text = spec_format(spec);
	g_autoptr(GPtrArray) events = load(path, error);

	for (guint i = 0; events && i < events->len; i++) {
		struct plan_event *event = events->pdata[i];

		if (!is_wanted(spec, text, event))
			continue;
		if (!fit(target, event, error))
			return false;
		if (spec->event) {
			plan_event_rename(event, spec->group ?: event->group, spec->event);
			g_free(event->stem);
			event->stem = g_strdup(spec->event);
		}
		grouping_add_to_plan(plan, event);
		*is_found = true;
	}
	return events;
}
