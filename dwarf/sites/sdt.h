/* SDT markers, from the notes that <sys/sdt.h> leaves in a binary. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

struct marker {
	const char *provider, *name;
	const char *arguments; /* as assembler operands: `-4@%eax 8@16(%rsp)` */
	uint64_t address;
	uint64_t semaphore; /* its address, or 0 */
};

/* Of struct marker: all but those in code that the linker discarded. */
GArray *sdt_markers(struct binary *binary);
/* `notes` receives warnings. */
struct site *sdt_site(struct binary *binary, const struct marker *marker, GPtrArray *notes,
		      GError **error);
/* Of struct variable: arg1, arg2 and so on, as they are where the probe goes. */
GPtrArray *sdt_arguments(const struct site *site, const struct marker *marker);
