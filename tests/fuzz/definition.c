/* Kernel definitions. One that passes the checks is one line, and parses back to itself. */
#include "tracefs/definition.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = fuzz_text(data, size);
	g_autoptr(event_def) def = definition_parse(text, NULL);

	if (!def)
		return 0;

	g_autofree char *line = definition_format(def);

	if (!definition_check(def, NULL) || (def->path && !definition_path_is_plain(def->path)))
		return 0;
	g_assert_null(strpbrk(line, "\n#"));

	g_autoptr(event_def) again = definition_parse(line, NULL);

	g_assert_nonnull(again);

	g_autofree char *second = definition_format(again);

	g_assert_cmpstr(second, ==, line);
	return 0;
}
