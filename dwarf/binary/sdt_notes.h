/* SDT markers, from the notes that <sys/sdt.h> leaves in a binary. */
#pragma once

#include "dwarf/binary/binary.h"

struct marker {
	const char *provider, *name;
	const char *arguments; /* as assembler operands: `-4@%eax 8@16(%rsp)` */
	uint64_t address;
	uint64_t semaphore; /* its address, or 0 */
};

/* Of struct marker: all but those in code that the linker discarded. */
GArray *sdt_notes_read(struct binary *binary);
