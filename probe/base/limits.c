#include "probe/base/limits.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

static struct rlimit files, locked;
static bool is_raised;

void limits_raise(void)
{
	if (is_raised || getrlimit(RLIMIT_NOFILE, &files) || getrlimit(RLIMIT_MEMLOCK, &locked))
		return;
	is_raised = true;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
}

void limits_restore(void)
{
	if (!is_raised)
		return;
	setrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_MEMLOCK, &locked);
}
