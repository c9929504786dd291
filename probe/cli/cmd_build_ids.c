/* --buildid-list. */
#include "probe/base/json.h"
#include "probe/base/procs.h"
#include "probe/cli/commands.h"
#include "probe/install/installed.h"
#include "probe/resolve/foreign.h"

struct printer {
	json_object *binaries; /* NULL unless the output is JSON */
	GHashTable *shown;
};

static void show(struct printer *printer, const struct plan_binary *binary, bool is_deleted)
{
	g_autofree char *module = binary->module ? g_strdup_printf("[%s]", binary->module) : NULL;
	const char *path = binary->path ?: module ?: "[kernel.kallsyms]";
	const char *id = binary->id.build_id[0] ? binary->id.build_id : NULL;

	if (!g_hash_table_add(printer->shown, g_strdup_printf("%s %" G_GUINT64_FORMAT " %s",
							      id ?: "", binary->id.inode, path)))
		return;
	if (!printer->binaries) {
		report_output("%s %s%s", id ?: "-", path, is_deleted ? " (deleted)" : "");
		return;
	}

	json_object *object = json_append_object(printer->binaries);

	json_add_text(object, "path", path);
	json_add_text(object, "build_id", id);
	json_add_bool(object, "deleted", is_deleted);
}

static bool show_probed(struct targets *targets, struct printer *printer, GError **error)
{
	g_autoptr(GPtrArray) installed = installed_read(error);

	for (guint i = 0; installed && i < installed->len; i++) {
		struct plan_event *event = installed->pdata[i];

		if (!event->spec)
			foreign_describe(targets, event);
		show(printer, &event->binary, event->state != EVENT_LIVE);
	}
	return installed;
}

static bool show_targets(const struct options *options, struct targets *targets,
			 const struct request *request, struct printer *printer, GError **error)
{
	struct target *target = target_first(targets, request, error);

	if (!target)
		return false;
	show(printer, &target->record, target->is_deleted || target->is_cached_copy);
	if (request->exec || !target_is_user(&options->query, request))
		return true;

	g_autoptr(GPtrArray) mappings = procs_mappings(options->query.pid);

	for (guint i = 0; i < mappings->len; i++)
		if ((target = target_of_mapping(targets, options->query.pid, mappings->pdata[i],
						NULL)))
			show(printer, &target->record, target->is_deleted);
	return true;
}

int cmd_build_ids(const struct options *options, struct targets *targets, GError **error)
{
	const struct request *request = options_request(options, 0);
	g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct printer printer = { .shown = shown };
	json_object *document = options->json ? json_document("binaries", &printer.binaries) : NULL;
	bool has_target = request->exec || request->module || options->query.vmlinux ||
			  options->query.pid || options->query.kernel;
	bool is_done = has_target ? show_targets(options, targets, request, &printer, error)
				  : show_probed(targets, &printer, error);

	if (is_done && document)
		json_print(g_steal_pointer(&document));
	json_object_put(document);
	return exit_status(is_done);
}
