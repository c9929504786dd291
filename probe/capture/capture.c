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

bool capture_is_unplaced(const struct capture *capture)
{
	return capture_role(capture) == SITE_LANDING && capture->site->site->is_unplaced;
}

uint64_t capture_claim(const struct capture *capture, const struct reading *readings)
{
	return capture->notes.claim.action == CLAIM_MAKE
		       ? readings[capture->notes.claim.serial].number
		       : 0;
}

bool capture_is_confined(const struct capture *capture)
{
	return capture->notes.within.action;
}

const void *capture_owner(const struct capture *capture)
{
	return capture->site ? (const void *)capture->site : capture->existing;
}

void capture_refuse(struct captures *captures, GError *reason)
{
	if (captures->failure)
		g_error_free(reason);
	else
		captures->failure = reason;
}
