#include "probe/resolve/saved.h"

#include "probe/plan/planfile.h"
#include "probe/resolve/adopt.h"
#include "probe/resolve/grouping.h"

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

GPtrArray *saved_read(const char *path, GError **error)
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

bool saved_write(const char *path, const GPtrArray *events, GError **error)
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

bool saved_lock(GError **error)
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
		g_autoptr(GPtrArray) earlier = saved_read(path, error);

		if (!earlier)
			return false;
	}
	return saved_lock(error);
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
	g_autoptr(GPtrArray) all = saved_read(path, error);

	if (!all)
		return false;
	for (guint i = all->len; i-- > 0;)
		if (is_replaced(all->pdata[i], events))
			g_ptr_array_remove_index(all, i);
	for (guint i = 0; i < events->len; i++)
		if (strcmp(((struct plan_event *)events->pdata[i])->binary.id.build_id, build_id) ==
		    0)
			g_ptr_array_add(all, plan_event_ref(events->pdata[i]));
	return saved_write(path, all, error);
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

GPtrArray *saved_paths(void)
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
static bool fit(struct target *target, const struct query *query, struct plan_event *event,
		GError **error)
{
	if ((event->binary.kind == TARGET_USER) != (target->binary->kind == BINARY_USER))
		return fail(error, "the saved probe %s:%s is for another kind of binary",
			    event->group, event->name);
	if (event->binary.kind == TARGET_USER)
		return adopt_for_binary(target, event, error) &&
		       adopt_check_seccomp(event, query, error) &&
		       (query->setting.has_decoder ||
			adopt_check_loads(target->binary, event, error));
	return !target->is_running_kernel || adopt_for_kernel(event, error);
}

static bool replay(struct targets *targets, const struct request *request, const struct spec *spec,
		   struct plan *plan, bool *is_found, GError **error)
{
	struct target *target = target_first(targets, request, NULL);

	/* With debug info, a spec that was refused is not let in by an old answer. */
	if (!target || !target->record.id.build_id[0] ||
	    (spec->kind != SPEC_MARKER && binary_debuginfo(target->binary, NULL) &&
	     !binary_has_only_go_table(target->binary, NULL)))
		return true;

	g_autofree char *path = path_of(target->record.id.build_id);
	g_autofree char *text = spec_format(spec);
	g_autoptr(GPtrArray) events = saved_read(path, error);

	for (guint i = 0; events && i < events->len; i++) {
		struct plan_event *event = events->pdata[i];

		if (!is_wanted(spec, text, event))
			continue;
		if (!fit(target, targets->query, event, error))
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

bool saved_replay(struct targets *targets, const struct request *request, struct plan *plan,
		  const GError *cause, GError **error)
{
	g_autoptr(spec) spec = spec_parse(request->text, NULL);
	bool is_found = false;

	if (spec && !replay(targets, request, spec, plan, &is_found, error))
		return false;
	if (!is_found)
		g_propagate_error(error, g_error_copy(cause));
	return is_found;
}
