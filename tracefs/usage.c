#include "tracefs/usage.h"

#include "tracefs/events.h"
#include "tracefs/instance.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct usage {
	GPtrArray *instances; /* of char * */
	GHashTable *active; /* of `instance/group:name` */
};

static void free_use(void *data)
{
	struct event_use *use = data;

	g_free(use->instance);
	g_free(use->filter);
	g_free(use);
}

GPtrArray *usage_array(void)
{
	return g_ptr_array_new_with_free_func(free_use);
}

struct event_use *usage_add(GPtrArray *uses, const char *instance)
{
	struct event_use *use = g_new0(struct event_use, 1);

	use->instance = g_strdup(instance);
	g_ptr_array_add(uses, use);
	return use;
}

/* set_event lists all that would keep the kernel from removing an event, triggers too. */
static bool read_active(struct usage *usage, const char *instance, GError **error)
{
	g_autofree char *file = instance_file(instance, "set_event");
	g_autoptr(GError) failure = NULL;
	g_autofree char *text = tracefile_read(file, &failure);
	char *rest;

	if (!text && !instance_exists(instance) && *instance)
		return true;
	if (!text) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return false;
	}
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		g_hash_table_add(usage->active, g_strconcat(instance, "/", line, NULL));
	return true;
}

struct usage *usage_read(GError **error)
{
	g_autoptr(usage) found = g_new(struct usage, 1);

	found->instances = tracefile_folders("instances");
	found->active = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_ptr_array_insert(found->instances, 0, g_strdup(""));
	for (guint i = 0; i < found->instances->len; i++)
		if (!read_active(found, found->instances->pdata[i], error))
			return NULL;
	return g_steal_pointer(&found);
}

void usage_free(struct usage *usage)
{
	if (!usage)
		return;
	g_ptr_array_unref(usage->instances);
	g_hash_table_unref(usage->active);
	g_free(usage);
}

static char *read_setting(const char *instance, const char *group, const char *name,
			  const char *file)
{
	g_autofree char *path = instance_event_file(instance, group, name, file);
	char *text = tracefile_read(path, NULL);

	return text ? g_strchomp(text) : g_strdup("");
}

GPtrArray *usage_of(const struct usage *usage, const char *group, const char *name)
{
	GPtrArray *uses = usage_array();

	for (guint i = 0; i < usage->instances->len; i++) {
		const char *instance = usage->instances->pdata[i];
		g_autofree char *key = g_strdup_printf("%s/%s:%s", instance, group, name);
		bool active = g_hash_table_contains(usage->active, key);
		g_autofree char *enable =
			active ? read_setting(instance, group, name, "enable") : NULL;
		g_autofree char *filter = read_setting(instance, group, name, "filter");
		/* A filter that the kernel rejected stays in the file, above its error. */
		bool filtered =
			*filter && strcmp(filter, "none") != 0 && !strstr(filter, "\nparse_error:");

		if (!active && !filtered)
			continue;

		struct event_use *use = usage_add(uses, instance);

		use->filter = filtered ? g_steal_pointer(&filter) : NULL;
		use->enabled = enable && *enable == '1';
		use->triggered = enable && strchr(enable, '*');
	}
	return uses;
}

char *usage_path(const struct event_use *use, const char *group, const char *name, const char *file)
{
	g_autofree char *relative = instance_event_file(use->instance, group, name, file);

	return tracefile_path(relative);
}

static bool write_setting(const struct event_use *use, const char *group, const char *name,
			  const char *file, const char *text, GError **error)
{
	g_autofree char *path = instance_event_file(use->instance, group, name, file);

	return (*use->instance && !instance_exists(use->instance)) ||
	       tracefile_write(path, text, error);
}

bool usage_disable(const GPtrArray *uses, const char *group, const char *name, GError **error)
{
	for (guint i = 0; i < uses->len; i++) {
		const struct event_use *use = uses->pdata[i];

		if (use->enabled && !write_setting(use, group, name, "enable", "0", error))
			return false;
	}
	return true;
}

bool usage_restore(const GPtrArray *uses, const char *group, const char *name, GError **error)
{
	for (guint i = 0; i < uses->len; i++) {
		const struct event_use *use = uses->pdata[i];

		if (use->filter && !write_setting(use, group, name, "filter", use->filter, error)) {
			g_prefix_error(error, "cannot give %s:%s its filter '%s' again: ", group,
				       name, use->filter);
			return false;
		}
		if (use->enabled && !write_setting(use, group, name, "enable", "1", error))
			return false;
	}
	return true;
}

static bool refuses_ftrace(const struct instance *scratch, const struct listed_event *event)
{
	g_autofree char *path =
		instance_event_file(instance_name(scratch), event->group, event->name, "enable");
	g_auto(descriptor) fd = tracefile_open(path, O_WRONLY, NULL);

	if (fd < 0)
		return false;
	if (!tracefile_write_to(fd, "1"))
		return errno == EINTR;
	tracefile_write_to(fd, "0");
	return false;
}

GPtrArray *usage_held_by_perf(const GPtrArray *events, GError **error)
{
	g_autoptr(instance) scratch = instance_create(error);

	if (!scratch)
		return NULL;

	GPtrArray *held = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < events->len; i++) {
		const struct listed_event *event = events->pdata[i];

		if (refuses_ftrace(scratch, event))
			g_ptr_array_add(held, events_key(event->group, event->name));
	}
	return held;
}
