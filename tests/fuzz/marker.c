/* SDT notes, with the assembler operands in them. An input is the note section. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/explore.h"
#include "tests/support/sample.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_PPC64, EM_RISCV };

	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		g_auto(sample) program;

		sample_init(&program, false);
		program.markers = (struct bytes){ data, size };
		program.machine = machines[i];

		g_autoptr(binary) opened = explore_open(sample_image(&program));

		g_assert_nonnull(opened);
		explore_markers(opened);
	}
	return 0;
}
