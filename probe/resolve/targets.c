#include "probe/resolve/targets.h"

#include "probe/base/report.h"

static void free_target(void *data)
{
	struct target *target = data;

	binary_free(target->binary);
	plan_binary_clear(&target->record);
	g_clear_pointer(&target->run_offsets, g_array_unref);
	g_free(target);
}

struct targets *targets_new(const struct query *query)
{
	struct targets targets = { query, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								free_target) };

	return g_memdup2(&targets, sizeof(targets));
}

void targets_free(struct targets *targets)
{
	g_hash_table_unref(targets->open);
	g_free(targets);
}

struct target *targets_keep(struct targets *targets, const char *key, struct binary *binary)
{
	static const enum target_kind kinds[] = { [BINARY_USER] = TARGET_USER,
						  [BINARY_KERNEL] = TARGET_KERNEL,
						  [BINARY_MODULE] = TARGET_MODULE };

	if (!binary)
		return NULL;

	struct target *target = g_new0(struct target, 1);

	target->binary = binary;
	target->record.kind = kinds[binary->kind];
	if (binary->file) {
		target->record.path = g_strdup(binary->location);
		target->record.id = binary->file->id;
		report_verbose("reading %s (build-id %s)", binary->file->path,
			       *binary->file->id.build_id ? binary->file->id.build_id : "none");
	}
	g_hash_table_insert(targets->open, g_strdup(key), target);
	return target;
}
