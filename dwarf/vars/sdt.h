/* An SDT marker's site, and its arguments there. */
#pragma once

#include "dwarf/binary/sdt_notes.h"
#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* `notes` receives warnings. */
struct site *sdt_site(struct binary *binary, const struct marker *marker, GPtrArray *notes,
		      GError **error);
/* Of struct variable: arg1, arg2 and so on, as they are where the probe goes. */
GPtrArray *sdt_arguments(const struct site *site, const struct marker *marker);
