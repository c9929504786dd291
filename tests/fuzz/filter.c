/* The globs of --filter, -F, -l and -d. */
#include "probe/spec/filter.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = fuzz_text(data, size);
	g_autoptr(filter) globs = filter_parse(text, NULL);

	if (globs) {
		filter_matches(globs, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa anvil");
		filter_matches_event(globs, "probe", "ship");
	}
	return 0;
}
