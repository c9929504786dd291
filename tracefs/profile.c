#include "tracefs/profile.h"

#include "tracefs/tracefile.h"

#include <string.h>

/* A line for each site: `PATH NAME HITS` of a uprobe, and `NAME HITS MISSES` of a kprobe. */
struct profile profile_read(enum event_kind kind, const char *suffix)
{
	g_autofree char *text =
		tracefile_read(kind == EVENT_UPROBE ? "uprobe_profile" : "kprobe_profile", NULL);
	g_autofree char *end_of_name = g_strconcat(suffix, " ", NULL);
	struct profile profile = { 0 };

	for (char *at = text; at && (at = strstr(at, end_of_name));) {
		profile.hits += g_ascii_strtoull(at + strlen(end_of_name), &at, 10);
		if (kind != EVENT_UPROBE)
			profile.missed += g_ascii_strtoull(at, &at, 10);
	}
	return profile;
}
