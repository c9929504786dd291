#include "probe/install/pager.h"

#include "dwarf/base/failure.h"
#include "probe/base/procs.h"
#include "probe/install/installed.h"
#include "tracefs/fetch.h"

bool pager_refuse(const char *who, GError **error)
{
	return fail(
		error,
		"%s serves page faults by userfaultfd, and could hang for good if the kernel fetched its memory\n"
		"record only registers, use --trace with BPF, or go ahead all the same with -f",
		who);
}

static bool reads_memory(const struct event_def *def)
{
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];
		struct fetch_type type;
		struct fetch fetch;

		if (!fetch_parse(def, arg->fetch, &fetch, NULL) || !fetch_type_of(arg, &type, NULL))
			continue;
		if (fetch.load_count || fetch.source == FETCH_FROM_STACK_SLOT ||
		    (type.class == FETCH_STRING && fetch.source == FETCH_FROM_REGISTER))
			return true;
	}
	return false;
}

static bool any_reads_memory(const GPtrArray *sites)
{
	for (guint i = 0; i < sites->len; i++)
		if (reads_memory(((const struct plan_site *)sites->pdata[i])->def))
			return true;
	return false;
}

bool pager_check(const GPtrArray *events, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];

		if (event->binary.kind != TARGET_USER || !any_reads_memory(event->sites) ||
		    !g_hash_table_add(seen, installed_binary_key(&event->binary)))
			continue;

		int pid = procs_find(NULL, event->binary.id.inode, procs_uses_userfaultfd);
		g_autofree char *who = g_strdup_printf("process %d", pid);

		if (pid)
			return pager_refuse(who, error);
	}
	return true;
}
