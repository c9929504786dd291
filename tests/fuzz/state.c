/* The state file, with its journal. */
#include "probe/install/state.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(state) parsed = state_parse((const char *)data, size, NULL);

	if (parsed && parsed->journal)
		json_object_put(journal_write(parsed->journal));
	return 0;
}
