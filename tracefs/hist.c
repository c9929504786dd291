#include "tracefs/hist.h"

#include "tracefs/tracefile.h"

#include <string.h>

/* The kernel's default and its limit. */
#define MIN_TABLE 2048U
#define MAX_TABLE 131072U

static char *file_of(const struct hist *hist, const char *file)
{
	const char *name = instance_name(hist->instance);

	return instance_event_file(name, name, hist->event, file);
}

bool hist_is_supported(const struct hist *hist)
{
	g_autofree char *file = file_of(hist, "hist");

	return tracefile_exists(file);
}

/* With the CPU in the key, no two of them race to create an entry; the loser's hit is dropped. */
bool hist_switch(const struct hist *hist, bool counting, GError **error)
{
	uint64_t entries = (uint64_t)hist->size * sysconf(_SC_NPROCESSORS_CONF);
	g_autofree char *file = file_of(hist, "trigger");
	g_autofree char *trigger = g_strdup_printf("hist:keys=%s,cpu:size=%u:%s\n", hist->field,
						   (unsigned)CLAMP(entries, MIN_TABLE, MAX_TABLE),
						   counting ? "cont" : "pause");

	return tracefile_write(file, trigger, error);
}

static uint64_t number_after(const char *line, const char *label)
{
	const char *found = strstr(line, label);

	return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

/* `{ site: 3, cpu: 1 } hitcount: 120`, and under the totals, `Dropped: 0` */
bool hist_read(const struct hist *hist, uint64_t *counts, uint64_t *dropped, GError **error)
{
	g_autofree char *file = file_of(hist, "hist");
	g_autofree char *text = tracefile_read(file, error);
	char *rest;

	if (!text)
		return false;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		uint64_t key = number_after(line, ":");

		if (*line == '{' && key < hist->size)
			counts[key] += number_after(line, "hitcount:");
		*dropped += number_after(line, "Dropped:");
	}
	return true;
}

/* `  NAME   HITS   MISSES`, a line for each site, with no group. */
uint64_t hist_missed(GHashTable *event_names)
{
	g_autofree char *text = tracefile_read("kprobe_profile", NULL);
	uint64_t missed = 0;
	char *rest;

	if (!text)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *last = strrchr(g_strstrip(line), ' ');
		g_autofree char *name = g_strndup(line, strcspn(line, " "));

		if (last && g_hash_table_contains(event_names, name))
			missed += g_ascii_strtoull(last, NULL, 10);
	}
	return missed;
}
