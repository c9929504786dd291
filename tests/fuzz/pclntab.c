/* A stripped Go program. What is made of its table, if anything, must be whole and sound DWARF. */
#include "dwarf/vars/go_values.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/explore.h"

static void check_function(struct binary *binary, const struct pclntab_function *record)
{
	struct function *function = function_at(binary, record->range.start);

	if (!function || !function->root)
		return;
	g_assert_true(function_has_all_rows(function));
	for (guint i = 0; i < scope_list(function->scopes)->len; i++) {
		const struct scope *scope = scope_list(function->scopes)->pdata[i];

		g_assert_true(function_holds(function, scope->entry));
	}
	value_unref(go_values_goid(&(struct site){ .binary = binary, .function = function }));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Starting objdump, where capstone gives up, would take all the time. */
	g_setenv("PATH", "/nonexistent", true);

	g_autoptr(binary) opened = explore_open(g_bytes_new(data, size));

	if (!opened || !binary_has_only_go_table(opened, NULL))
		return 0;

	const struct pclntab *table = &binary_go_module(opened)->table;
	struct pclntab_function record;

	g_assert_nonnull(binary_debuginfo(opened, NULL));
	g_assert_null(binary_debuginfo_gap(opened));
	for (uint32_t i = 0; i < table->count; i++) {
		g_assert_true(pclntab_function(table, i, &record));
		check_function(opened, &record);
	}
	explore_functions(opened);
	return 0;
}
