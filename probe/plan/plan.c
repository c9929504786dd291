#include "probe/plan/plan.h"

#include <inttypes.h>

#define LINK_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"

struct plan *plan_new(void)
{
	struct plan *plan = g_new0(struct plan, 1);

	plan->add = plan_event_array();
	plan->remove = plan_event_array();
	plan->warnings = g_ptr_array_new_with_free_func(g_free);
	return plan;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	g_ptr_array_unref(plan->add);
	g_ptr_array_unref(plan->remove);
	g_ptr_array_unref(plan->warnings);
	g_free(plan);
}

void plan_add_warning(GPtrArray *warnings, char *warning)
{
	if (g_ptr_array_find_with_equal_func(warnings, warning, g_str_equal, NULL))
		g_free(warning);
	else
		g_ptr_array_add(warnings, warning);
}

void plan_warn(struct plan *plan, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	plan_add_warning(plan->warnings, g_strdup_vprintf(format, args));
	va_end(args);
}

void plan_binary_copy(struct plan_binary *to, const struct plan_binary *from)
{
	*to = *from;
	to->path = g_strdup(from->path);
	to->reach = g_strdup(from->reach);
	to->root = g_strdup(from->root);
	to->module = g_strdup(from->module);
}

void plan_binary_clear(struct plan_binary *binary)
{
	g_clear_pointer(&binary->path, g_free);
	g_clear_pointer(&binary->reach, g_free);
	g_clear_pointer(&binary->root, g_free);
	g_clear_pointer(&binary->module, g_free);
}

struct plan_site *plan_site_new(struct event_def *def)
{
	struct plan_site *site = g_new0(struct plan_site, 1);

	site->def = def;
	return site;
}

struct plan_site *plan_site_copy(const struct plan_site *site, struct event_def *def)
{
	struct plan_site *copy = g_memdup2(site, sizeof(*site));

	copy->def = def;
	copy->function = g_strdup(site->function);
	copy->file = g_strdup(site->file);
	copy->point = g_strdup(site->point);
	copy->symbol = g_strdup(site->symbol);
	return copy;
}

void plan_site_free(struct plan_site *site)
{
	definition_free(site->def);
	g_free(site->function);
	g_free(site->file);
	g_free(site->point);
	g_free(site->symbol);
	g_free(site);
}

struct plan_event *plan_event_new(const struct plan_binary *binary)
{
	struct plan_event *event = g_rc_box_new0(struct plan_event);

	plan_binary_copy(&event->binary, binary);
	event->sites = g_ptr_array_new_with_free_func((GDestroyNotify)plan_site_free);
	return event;
}

struct plan_event *plan_event_ref(struct plan_event *event)
{
	return g_rc_box_acquire(event);
}

static void clear_event(void *data)
{
	struct plan_event *event = data;

	g_free(event->group);
	g_free(event->name);
	g_free(event->stem);
	g_free(event->spec);
	g_free(event->asked_point);
	g_free(event->asked_arguments);
	plan_binary_clear(&event->binary);
	g_ptr_array_unref(event->sites);
}

void plan_event_unref(struct plan_event *event)
{
	g_rc_box_release_full(event, clear_event);
}

GPtrArray *plan_event_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)plan_event_unref);
}

struct plan_site *plan_event_add_site(struct plan_event *event, struct event_def *def)
{
	struct plan_site *site = plan_site_new(def);

	g_ptr_array_add(event->sites, site);
	return site;
}

static void replace(char **text, const char *with)
{
	char *copy = g_strdup(with);

	g_free(*text);
	*text = copy;
}

void plan_site_rename(struct plan_site *site, const char *group, const char *name)
{
	replace(&site->def->group, group);
	replace(&site->def->name, name);
}

void plan_event_rename(struct plan_event *event, const char *group, const char *name)
{
	replace(&event->group, group);
	replace(&event->name, name);
	for (guint i = 0; i < event->sites->len; i++)
		plan_site_rename(event->sites->pdata[i], event->group, event->name);
}

char *plan_link_path(const struct plan_binary *binary)
{
	const struct identity *id = &binary->id;
	g_autofree char *name = g_path_get_basename(binary->path);
	g_autofree char *whole =
		g_strdup_printf("%" PRIu64 " %" PRIu64 " %s", id->device, id->inode, binary->path);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

	return g_strdup_printf(PLAN_LINKS "/%.64s-%.12s", g_strcanon(name, LINK_CHARACTERS, '_'),
			       hash);
}
