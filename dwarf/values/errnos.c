#include "dwarf/values/errnos.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

/* See include/linux/errno.h. */
#define FIRST_OF_KERNEL 512

static const char *const of_kernel[] = {
	"ERESTARTSYS",		 "ERESTARTNOINTR",     "ERESTARTNOHAND", "ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK", "EPROBE_DEFER",       "EOPENSTALE",	 "ENOPARAM",
	[12] = "ENOTSUPP",	 [17] = "EIOCBQUEUED",
};

const char *errnos_name(int number, bool in_kernel)
{
	if (in_kernel && (size_t)number - FIRST_OF_KERNEL < G_N_ELEMENTS(of_kernel))
		return of_kernel[number - FIRST_OF_KERNEL];
	return number > 0 ? strerrorname_np(number) : NULL;
}

int errnos_number(const char *name)
{
	static const struct {
		const char *name;
		int number;
	} aliases[] = { { "EWOULDBLOCK", EWOULDBLOCK },
			{ "ENOTSUP", ENOTSUP },
			{ "EDEADLOCK", EDEADLOCK } };

	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (g_str_equal(aliases[i].name, name))
			return aliases[i].number;
	for (int number = 1;
	     *name == 'E' && number < FIRST_OF_KERNEL + (int)G_N_ELEMENTS(of_kernel); number++)
		if (g_strcmp0(errnos_name(number, true), name) == 0)
			return number;
	return 0;
}
