#include "tracefs/events.h"

#include "tracefs/diagnose.h"
#include "tracefs/features.h"
#include "tracefs/fetch.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define DYNAMIC_EVENTS "dynamic_events"

char *events_key(const char *group, const char *name)
{
	return g_strconcat(group, ":", name, NULL);
}

static void free_listed(void *data)
{
	struct listed_event *event = data;

	g_ptr_array_unref(event->defs);
	g_free(event);
}

static void add_to_list(struct event_list *list, struct event_def *def)
{
	g_autofree char *key = events_key(def->group, def->name);
	struct listed_event *event = g_hash_table_lookup(list->by_key, key);

	if (!event) {
		event = g_new(struct listed_event, 1);
		event->group = def->group;
		event->name = def->name;
		event->defs = g_ptr_array_new_with_free_func((GDestroyNotify)definition_free);
		g_ptr_array_add(list->events, event);
		g_hash_table_insert(list->by_key, g_steal_pointer(&key), event);
	}
	g_ptr_array_add(event->defs, def);
}

struct event_list *events_parse(const char *text)
{
	struct event_list *list = g_new(struct event_list, 1);
	g_autofree char *copy = g_strdup(text);
	char *rest;

	list->events = g_ptr_array_new_with_free_func(free_listed);
	list->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		struct event_def *def = definition_parse(line, NULL);

		if (def)
			add_to_list(list, def);
	}
	return list;
}

struct event_list *events_list(GError **error)
{
	g_autofree char *text = tracefile_read(DYNAMIC_EVENTS, error);

	return text ? events_parse(text) : NULL;
}

const struct listed_event *events_find(const struct event_list *list, const char *group,
				       const char *name)
{
	g_autofree char *key = events_key(group, name);

	return g_hash_table_lookup(list->by_key, key);
}

void events_list_free(struct event_list *list)
{
	if (!list)
		return;
	g_hash_table_unref(list->by_key);
	g_ptr_array_unref(list->events);
	g_free(list);
}

GPtrArray *events_names_in(const char *group)
{
	g_autofree char *folder = g_strconcat("events/", group, NULL);

	return tracefile_folders(folder);
}

bool events_check_kind(enum event_kind kind, GError **error)
{
	static const enum feature features[] = {
		[EVENT_UPROBE] = FEATURE_UPROBES,
		[EVENT_KPROBE] = FEATURE_KPROBES,
		[EVENT_FPROBE] = FEATURE_FPROBES,
	};

	return features_require(features[kind], error);
}

bool events_check_fetches(const struct event_def *def, GError **error)
{
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		if (!fetch_check_running(def, arg, error)) {
			g_prefix_error(error, "cannot fetch '%s': ", arg->fetch);
			return false;
		}
	}
	return true;
}

bool events_add_listed(const struct event_def *def, GError **error)
{
	g_autofree char *text = definition_format(def);
	g_autofree char *line = g_strconcat(text, "\n", NULL);

	if (strchr(text, '\n'))
		return refuse(error, "its definition has more than one line");

	g_auto(descriptor) fd = tracefile_open(DYNAMIC_EVENTS, O_WRONLY | O_APPEND, error);

	if (fd < 0)
		return false;
	if (tracefile_write_to(fd, line))
		return true;
	diagnose_refusal(def, errno, error);
	return false;
}

bool events_add(const struct event_def *def, GError **error)
{
	if (!definition_check(def, error))
		return false;
	if (def->kind == EVENT_UPROBE && !definition_path_is_plain(def->path))
		return refuse(error, "the kernel cannot parse the path of its file");
	return events_add_listed(def, error);
}

bool events_remove(const char *group, const char *name, GError **error)
{
	/* To the kernel, an empty name means the whole group. */
	if (!*group || !*name || strpbrk(group, " \n#/") || strpbrk(name, " \n#/"))
		return refuse(error, "'%s:%s' is not the name of an event", group, name);

	g_autofree char *line = g_strdup_printf("-:%s/%s\n", group, name);
	g_auto(descriptor) fd = tracefile_open(DYNAMIC_EVENTS, O_WRONLY | O_APPEND, error);

	if (fd < 0)
		return false;
	if (tracefile_write_to(fd, line))
		return true;

	int cause = errno;
	g_autofree char *folder = g_strdup_printf("events/%s/%s", group, name);

	if (cause == ENOENT && !tracefile_exists(folder))
		return true;
	return refuse_as(cause == EBUSY ? REFUSAL_BUSY : REFUSAL_OTHER, error,
			 "cannot remove %s:%s: %s", group, name,
			 cause == EBUSY ? "it is in use" : g_strerror(cause));
}
