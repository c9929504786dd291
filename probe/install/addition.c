#include "probe/install/addition.h"

#include "dwarf/base/failure.h"
#include "dwarf/base/progress.h"
#include "probe/install/freshness.h"
#include "probe/install/installed.h"
#include "probe/install/rundir.h"
#include "tracefs/features.h"
#include "tracefs/kernel.h"
#include "tracefs/refusal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MAX_EXAMPLES 3
#define MIN_PENDING 512
#define PENDING_PER_CPU 32
#define PENDING_CALL_SIZE 64
#define PENDING_MEMORY (128U << 20)

/* How the kernel gets to one binary. */
struct route {
	struct plan_binary binary;
	char *target; /* leads to the file from here */
	char *link; /* to `target`, where the kernel cannot be given the binary's own path */
};

/* The sites that were left out for one reason. */
struct omission {
	char *reason;
	unsigned count;
	GString *examples;
};

struct addition {
	struct plan *plan;
	const struct journal *journal; /* its `add` matches the plan's, site for site */
	GHashTable *routes; /* from installed_binary_key() */
	GPtrArray *omissions;
	GError *first_refusal;
	unsigned total, tried, omitted;
};

static void free_route(void *data)
{
	struct route *route = data;

	plan_binary_clear(&route->binary);
	g_free(route->target);
	g_free(route->link);
	g_free(route);
}

static void free_omission(void *data)
{
	struct omission *omission = data;

	g_free(omission->reason);
	g_string_free(omission->examples, TRUE);
	g_free(omission);
}

void addition_free(struct addition *addition)
{
	if (!addition)
		return;
	g_hash_table_unref(addition->routes);
	g_ptr_array_unref(addition->omissions);
	g_clear_error(&addition->first_refusal);
	g_free(addition);
}

static bool check_file(const struct plan_binary *binary, const char *path, GError **error)
{
	if (path && freshness_judge_at(binary, path) == EVENT_LIVE)
		return true;
	return fail(error,
		    "%s changed, or its process ended, while probe was working on it\n"
		    "run the command again",
		    binary->path);
}

static bool check_unchanged(const struct route *route, GError **error)
{
	return route->binary.kind != TARGET_USER ||
	       check_file(&route->binary, route->target, error);
}

static char *find_target(const struct plan_binary *binary)
{
	g_autofree char *own = g_canonicalize_filename(binary->path, NULL);
	g_autofree char *rooted = binary->root ? g_strconcat(binary->root, own, NULL) : NULL;
	const char *const paths[] = { *binary->path == '/' ? binary->path : own, binary->reach,
				      rooted };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		if (paths[i] && (!binary->id.inode ||
				 freshness_reaches(paths[i], binary->id.device, binary->id.inode)))
			return g_strdup(paths[i]);
	return NULL;
}

int addition_open_file(const struct plan_binary *binary, GError **error)
{
	g_autofree char *target = find_target(binary);
	int file = target ? open(target, O_PATH | O_CLOEXEC) : -1;
	g_autofree char *opened = file < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d", file);

	if (check_file(binary, opened, error))
		return file;
	if (file >= 0)
		close(file);
	return -1;
}

static bool route_to_file(struct route *route, GError **error)
{
	struct plan_binary *binary = &route->binary;
	struct stat status;

	route->target = find_target(binary);
	if (!check_unchanged(route, error))
		return false;
	if (!binary->id.inode && stat(route->target, &status) == 0)
		identity_set_file(&binary->id, &status);
	freshness_note(binary, route->target);
	if (!g_str_equal(route->target, binary->path) || !definition_path_is_plain(binary->path))
		route->link = plan_link_path(binary);
	return true;
}

static bool route_to_kernel(struct route *route, struct plan *plan, GError **error)
{
	const char *module = route->binary.module;

	if (module && !kernel_module_loaded(module))
		plan_warn(plan, "the module %s is not loaded, so its probes wait until it is",
			  module);
	if (freshness_judge(&route->binary) == EVENT_LIVE)
		return true;

	g_autofree char *running = kernel_build_id(module);

	return fail(error,
		    "the probes are for build %s of %s, but build %s is running\n"
		    "resolve them against the file of the running build",
		    route->binary.id.build_id, module ?: "the kernel", running);
}

static struct route *find_route(struct addition *addition, const struct plan_event *event,
				GError **error)
{
	const struct plan_site *first = event->sites->pdata[0];
	g_autofree char *key = installed_binary_key(&event->binary);
	struct route *route = g_hash_table_lookup(addition->routes, key);

	if (route)
		return route;
	route = g_new0(struct route, 1);
	plan_binary_copy(&route->binary, &event->binary);
	g_hash_table_insert(addition->routes, g_steal_pointer(&key), route);
	if (!events_check_kind(first->def->kind, error))
		return NULL;
	if (event->binary.kind == TARGET_USER)
		return route_to_file(route, error) ? route : NULL;
	return route_to_kernel(route, addition->plan, error) ? route : NULL;
}

static bool prepare_event(struct addition *addition, struct plan_event *event,
			  struct journal *journal, GError **error)
{
	if (!event->sites->len)
		return fail(error, "%s:%s has no sites", event->group, event->name);

	const struct route *route = find_route(addition, event, error);
	struct journal_event *noted = journal_add_event(journal->add, event->group, event->name);

	if (!route)
		return false;
	plan_binary_clear(&event->binary);
	plan_binary_copy(&event->binary, &route->binary);
	for (guint i = 0; i < event->sites->len; i++) {
		const struct plan_site *site = event->sites->pdata[i];
		struct event_def *def = journal_add_site(noted, definition_copy(site->def))->def;

		if (def->kind == EVENT_UPROBE) {
			g_free(def->path);
			def->path = g_strdup(route->link ?: route->target);
		}
		if (!definition_check(def, error) || !events_check_fetches(def, error))
			return false;
	}
	if (event->sites->len > 1 && !features_require(FEATURE_SEVERAL_SITES, error))
		return false;
	addition->total += event->sites->len;
	return true;
}

struct addition *addition_prepare(struct plan *plan, struct journal *journal, GError **error)
{
	g_autoptr(addition) prepared = g_new0(struct addition, 1);

	prepared->plan = plan;
	prepared->journal = journal;
	prepared->routes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_route);
	prepared->omissions = g_ptr_array_new_with_free_func(free_omission);
	for (guint i = 0; i < plan->add->len; i++)
		if (!prepare_event(prepared, plan->add->pdata[i], journal, error))
			return NULL;
	return g_steal_pointer(&prepared);
}

static bool make_link(const struct route *route, GError **error)
{
	if (!route->link || rundir_link(route->link, route->target, error))
		return true;
	g_prefix_error(error, "the kernel can reach %s only through a link: ", route->binary.path);
	return false;
}

static bool for_each_route(const struct addition *addition,
			   bool (*visit)(const struct route *route, GError **error), GError **error)
{
	GHashTableIter iter;
	void *route;

	g_hash_table_iter_init(&iter, addition->routes);
	while (g_hash_table_iter_next(&iter, NULL, &route))
		if (!visit(route, error))
			return false;
	return true;
}

static char *describe_site(const struct plan_site *site)
{
	if (site->inlined && site->function && site->symbol)
		return g_strdup_printf("%s in %s", site->function, site->symbol);
	return g_strdup(site->function ?: site->symbol) ?: definition_format_place(site->def);
}

static gboolean has_reason(const void *omission, const void *reason)
{
	return g_str_equal(((const struct omission *)omission)->reason, reason);
}

static void note_omission(struct addition *addition, const char *site, const GError *refusal)
{
	g_autofree char *reason = g_strndup(refusal->message, strcspn(refusal->message, "\n"));
	guint index = addition->omissions->len;

	if (!g_ptr_array_find_with_equal_func(addition->omissions, reason, has_reason, &index)) {
		struct omission first = { g_steal_pointer(&reason), 0, g_string_new(NULL) };

		g_ptr_array_add(addition->omissions, g_memdup2(&first, sizeof(first)));
	}

	struct omission *omission = addition->omissions->pdata[index];

	if (omission->count <= MAX_EXAMPLES)
		g_string_append_printf(omission->examples, "%s%s", omission->count ? ", " : "",
				       omission->count < MAX_EXAMPLES ? site : "...");
	omission->count++;
	addition->omitted++;
}

/*
 * A kernel function's return is missed once `maxactive` calls of it are pending, and the default of
 * 10, or two for each CPU, is too few for one that sleeps. But from Linux 6.7 each CPU has a ring
 * with room for them all (lib/objpool.c), so a command with many sites gets fewer. 0 means the
 * default.
 */
static unsigned pending_returns(unsigned sites)
{
	uint64_t cpus = get_nprocs_conf();
	uint64_t wanted = CLAMP(PENDING_PER_CPU * cpus, MIN_PENDING, DEFINITION_MAX_ACTIVE);
	uint64_t affordable =
		PENDING_MEMORY / (sites * (PENDING_CALL_SIZE + cpus * sizeof(void *)));

	return affordable > MAX(10, 2 * cpus) ? MIN(wanted, affordable) : 0;
}

/* Sets `omitted` for an optional site where the kernel allows no probe. */
static bool add_site(struct addition *addition, const struct plan_site *site,
		     const struct event_def *def, bool *omitted, GError **error)
{
	g_autoptr(GError) refusal = NULL;
	struct event_def sized = *def;

	if (def->kind == EVENT_KPROBE && def->is_return && !def->maxactive)
		sized.maxactive = pending_returns(addition->total);
	progress_update("adding probes", (double)addition->tried++ / addition->total);
	if (events_add(&sized, &refusal))
		return true;

	g_autofree char *where = describe_site(site);

	*omitted = site->optional && g_error_matches(refusal, REFUSAL, REFUSAL_PLACE);
	if (*omitted)
		note_omission(addition, where, refusal);
	g_prefix_error(&refusal, "cannot probe %s: ", where);
	if (!*omitted)
		g_propagate_error(error, g_steal_pointer(&refusal));
	else if (!addition->first_refusal)
		addition->first_refusal = g_steal_pointer(&refusal);
	return *omitted;
}

static bool add_event(struct addition *addition, struct plan_event *event,
		      const struct journal_event *noted, bool (*go_on)(GError **error),
		      GError **error)
{
	guint kept = 0;

	for (guint i = 0; i < noted->sites->len; i++) {
		const struct journal_site *site = noted->sites->pdata[i];
		bool omitted = false;

		if (!go_on(error) ||
		    !add_site(addition, event->sites->pdata[kept], site->def, &omitted, error))
			return false;
		kept += !omitted;
		if (!omitted)
			continue;
		g_ptr_array_remove_index(event->sites, kept);
		event->exactness =
			(struct exactness){ true,
					    "the kernel allows no probe at some of its sites" };
	}
	return true;
}

static char *list_omissions(const struct addition *addition)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < addition->omissions->len; i++) {
		const struct omission *omission = addition->omissions->pdata[i];

		g_string_append_printf(text, "\n%u where %s (%s)", omission->count,
				       omission->reason, omission->examples->str);
	}
	return g_string_free(text, FALSE);
}

static bool report_omissions(struct addition *addition, GError **error)
{
	GPtrArray *events = addition->plan->add;
	g_autofree char *reasons = list_omissions(addition);

	if (!addition->omitted)
		return true;
	if (addition->total == 1) {
		g_propagate_error(error, g_steal_pointer(&addition->first_refusal));
		return false;
	}
	if (addition->omitted == addition->total)
		return fail(error, "the kernel allows a probe at none of the %u sites:%s",
			    addition->total, reasons);
	plan_warn(addition->plan, "skipped %u of %u sites, where the kernel allows no probe:%s",
		  addition->omitted, addition->total, reasons);
	for (guint left = events->len; left--;)
		if (!((struct plan_event *)events->pdata[left])->sites->len)
			g_ptr_array_remove_index(events, left);
	return true;
}

bool addition_perform(struct addition *addition, bool (*go_on)(GError **error), GError **error)
{
	const GPtrArray *events = addition->plan->add;
	bool added = for_each_route(addition, make_link, error);

	for (guint i = 0; added && i < events->len; i++)
		added = add_event(addition, events->pdata[i], addition->journal->add->pdata[i],
				  go_on, error);
	progress_end();
	/* The kernel looked each path up anew, so a file replaced meanwhile has the wrong probes.
	 */
	return added && for_each_route(addition, check_unchanged, error) &&
	       report_omissions(addition, error);
}
