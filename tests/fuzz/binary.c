/* A whole ELF file, from its headers to sites and values. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/explore.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Starting objdump, where capstone gives up, would take all the time. */
	g_setenv("PATH", "/nonexistent", true);

	g_autoptr(binary) opened = explore_open(g_bytes_new(data, size));

	if (opened) {
		explore_markers(opened);
		explore_functions(opened);
	}
	return 0;
}
