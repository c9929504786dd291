/* Index files, as the cache would hand them over if its own checks let them through. */
#include "dwarf/index/index.h"
#include "tests/fuzz/fuzz.h"

#define MAX_KEYS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct index *index = index_open(&(struct bytes){ data, size }, 1);
	struct index_keys place = { 0 };
	const char *key;
	uint64_t unit_size;
	die_ref start;

	if (!index)
		return 0;
	for (size_t i = 0; i < MAX_KEYS && (key = index_next_key(index, &place)); i++) {

		g_array_unref(index_functions(index, key));
		g_array_unref(index_variables(index, key));
		g_array_unref(index_types(index, key));
		g_array_unref(index_units_with_file(index, key));
		g_array_unref(index_functions_at(index, 0x1100 << i));
		index_standalone_unit(index, 0x10 << i, &start, &unit_size);
	}
	g_free(g_strdup(index_gap(index)));
	index_free(index);
	return 0;
}
