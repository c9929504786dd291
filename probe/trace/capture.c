#include "probe/trace/capture.h"

#include <string.h>

enum site_role capture_role(const struct capture *capture)
{
	return capture->site && capture->site->site ? capture->site->site->role : SITE_OFFSET;
}

const struct field_source *capture_source(const struct capture *capture, const char *path)
{
	g_autofree char *name = g_strndup(path, strcspn(path, "."));
	guint position;

	return g_ptr_array_find(capture->fields, decoder_find(capture->fields, name), &position) &&
			       position < capture->sources->len
		       ? &g_array_index(capture->sources, struct field_source, position)
		       : NULL;
}

bool capture_has_entry_fields(const struct capture *capture)
{
	return capture->entry && capture->entry->fields->len;
}
