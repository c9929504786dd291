#include "tracefs/lock.h"

#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <sys/file.h>

static int held = -1;
static unsigned depth;

static bool lock_file(int fd, int operation, void (*waiting)(void), GError **error)
{
	if (flock(fd, operation | LOCK_NB) == 0)
		return true;
	waiting();
	return TEMP_FAILURE_RETRY(flock(fd, operation)) == 0 ||
	       refuse(error, "cannot lock dynamic_events: %s", g_strerror(errno));
}

bool lock_take(enum lock_mode mode, void (*waiting)(void), GError **error)
{
	if (!depth) {
		if (!tracefile_check(error))
			return false;

		bool changing = mode == LOCK_TO_CHANGE;
		/* Opening it to write finds a lack of permission before anything has changed. */
		g_auto(descriptor) fd = tracefile_open(
			"dynamic_events", changing ? O_WRONLY | O_APPEND : O_RDONLY, error);

		if (fd < 0 || !lock_file(fd, changing ? LOCK_EX : LOCK_SH, waiting, error))
			return false;
		held = g_steal_fd(&fd);
	}
	depth++;
	return true;
}

void lock_release(void)
{
	if (--depth)
		return;
	/* Closing alone would leave it with a child that has not yet run its program. */
	flock(held, LOCK_UN);
	close(g_steal_fd(&held));
}
