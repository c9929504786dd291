/* The conditions of --where, and the globs of --filter, -F, -l and -d. */
#include "probe/spec/filter.h"
#include "probe/hit/verdict.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const struct hit_value *find(const char *field, void *context)
{
	struct hit_value *value = context;

	value->kind = strlen(field) % (HIT_VALUE_TEXT + 1);
	return value;
}

static char *translate(const struct comparison *comparison, void *context G_GNUC_UNUSED)
{
	return comparison->is_integer ? g_strdup(comparison->field) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = fuzz_text(data, size);
	g_autoptr(where) condition = where_parse(text, NULL);
	g_autoptr(GString) name = g_string_new("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa anvil");
	struct hit_value value = {
		.size = sizeof(uint64_t), .number = size, .real = 1.5, .text = name
	};

	g_autoptr(filter) globs = filter_parse(text, NULL);

	if (globs) {
		filter_matches(globs, name->str);
		filter_matches_event(globs, "probe", "ship");
	}
	if (!condition)
		return 0;
	verdict_of(condition, find, &value);
	g_free(where_for_kernel(condition, translate, NULL));
	return 0;
}
