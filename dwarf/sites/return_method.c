#include "dwarf/sites/return_method.h"

#include <glib.h>

static const char *const names[] = {
	[RETURNS_AUTO] = "auto",
	[RETURNS_INSTRUCTIONS] = "instructions",
	[RETURNS_KERNEL] = "kernel",
};

const char *return_method_name(enum return_method method)
{
	return names[method];
}

bool return_method_parse(const char *name, enum return_method *method)
{
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (g_strcmp0(name, names[i]) == 0) {
			*method = (enum return_method)i;
			return true;
		}
	}
	return false;
}
