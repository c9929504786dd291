#include "tracefs/instance.h"

#include "tracefs/features.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define PREFIX "probe__trace_"
#define RANDOM_DIGITS 8

struct instance {
	char *name;
	int hold;
};

char *instance_file(const char *name, const char *file)
{
	return *name ? g_build_filename("instances", name, file, NULL) : g_strdup(file);
}

char *instance_event_file(const char *name, const char *group, const char *event, const char *file)
{
	g_autofree char *inner = g_build_filename("events", group, event, file, NULL);

	return instance_file(name, inner);
}

static char *folder_of(const char *name)
{
	g_autofree char *relative = instance_file(name, "");

	return tracefile_path(relative);
}

struct instance *instance_create(GError **error)
{
	g_autoptr(instance) created = g_new(struct instance, 1);

	created->name = g_strdup_printf(PREFIX "%d_%0*x", getpid(), RANDOM_DIGITS, g_random_int());
	created->hold = -1;

	g_autofree char *folder = folder_of(created->name);
	g_autofree char *file = instance_file(created->name, "tracing_on");

	if (mkdir(folder, 0750)) {
		g_set_error(error, REFUSAL, REFUSAL_OTHER,
			    "cannot create the tracing instance %s: %s", folder, g_strerror(errno));
		return NULL;
	}
	created->hold = tracefile_open(file, O_RDONLY, error);
	return created->hold < 0 ? NULL : g_steal_pointer(&created);
}

static void remove_folder(const char *name)
{
	g_autofree char *folder = folder_of(name);

	rmdir(folder);
}

void instance_remove(struct instance *instance)
{
	if (!instance)
		return;
	if (instance->hold >= 0)
		close(instance->hold);
	remove_folder(instance->name);
	g_free(instance->name);
	g_free(instance);
}

const char *instance_name(const struct instance *instance)
{
	return instance->name;
}

bool instance_write(const struct instance *instance, const char *file, const char *text,
		    GError **error)
{
	g_autofree char *name = instance_file(instance->name, file);

	return tracefile_write(name, text, error);
}

bool instance_write_event(const struct instance *instance, const char *event, const char *file,
			  const char *text, GError **error)
{
	g_autofree char *name = instance_event_file(instance->name, instance->name, event, file);

	return tracefile_write(name, text, error);
}

bool instance_follow(const struct instance *instance, const GArray *pids, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < pids->len; i++)
		g_string_append_printf(text, "%d ", g_array_index(pids, int, i));
	return instance_write(instance, "options/event-fork", "1", error) &&
	       instance_write(instance, "set_event_pid", text->str, error);
}

bool instance_ignore(const struct instance *instance, int pid, GError **error)
{
	g_autofree char *text = g_strdup_printf("%d ", pid);

	return features_require(FEATURE_IGNORED_PIDS, error) &&
	       instance_write(instance, "set_event_notrace_pid", text, error);
}

int instance_owner(const char *name)
{
	char *random;

	if (!g_str_has_prefix(name, PREFIX))
		return 0;

	guint64 pid = g_ascii_strtoull(name + strlen(PREFIX), &random, 10);

	if (pid > INT_MAX || *random++ != '_' || strlen(random) != RANDOM_DIGITS ||
	    strspn(random, G_CSET_DIGITS "abcdef") != RANDOM_DIGITS)
		return 0;
	return (int)pid;
}

bool instance_exists(const char *name)
{
	g_autofree char *folder = instance_file(name, "");

	return tracefile_exists(folder);
}

void instance_sweep(void)
{
	g_autoptr(GPtrArray) names = tracefile_folders("instances");

	for (guint i = 0; i < names->len; i++)
		if (instance_owner(names->pdata[i]))
			remove_folder(names->pdata[i]);
}
