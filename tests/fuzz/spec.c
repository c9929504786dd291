/* Specs, which must print to a text that parses to the same, and what -L takes. */
#include "probe/spec/spec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = fuzz_text(data, size);
	g_autoptr(spec) lines = spec_parse_lines(text, NULL);
	g_autoptr(spec) parsed = spec_parse(text, NULL);

	if (lines)
		g_free(spec_format_point(lines));
	if (!parsed)
		return 0;

	g_autofree char *printed = spec_format(parsed);
	g_autoptr(GError) error = NULL;
	g_autoptr(spec) again = spec_parse(printed, &error);

	g_assert_no_error(error);

	g_autofree char *second = spec_format(again);

	g_assert_cmpstr(second, ==, printed);
	g_assert_cmpstr(again->name, ==, parsed->name);
	return 0;
}
