#include "probe/trace/capture.h"

#include <string.h>

enum site_role capture_role(const struct capture *capture)
{
	return capture->site && capture->site->site ? capture->site->site->role : SITE_OFFSET;
}

const struct field_source *capture_source(const struct capture *capture, const char *path)
{
	g_autofree char *name = g_strndup(path, strcspn(path, "."));

	for (guint i = 0; i < capture->sources->len; i++)
		if (g_str_equal(((const struct decoder *)capture->fields->pdata[i])->name, name))
			return &g_array_index(capture->sources, struct field_source, i);
	return NULL;
}
