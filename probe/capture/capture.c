#include "probe/capture/capture.h"

enum site_role capture_role(const struct capture *capture)
{
	return capture->site && capture->site->site ? capture->site->site->role : SITE_OFFSET;
}

bool capture_borrows(const struct capture *capture)
{
	return capture->entry && capture->entry->lent->len;
}

const struct decoder *capture_value(const struct capture *capture)
{
	return capture->keys->len ? capture->keys->pdata[capture->keys->len - 1] : NULL;
}
