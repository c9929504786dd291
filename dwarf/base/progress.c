#include "dwarf/base/progress.h"

#include <stddef.h>

static progress_listener current_listener;

void progress_listen(progress_listener listener)
{
	current_listener = listener;
}

void progress_update(const char *activity, double fraction)
{
	if (current_listener)
		current_listener(activity, fraction);
}

void progress_end(void)
{
	progress_update(NULL, 1);
}
