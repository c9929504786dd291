/* Names of any kind stay one frame, on one line. */
#include "probe/view/backtrace.h"

static char *folded(const struct frame *frames, guint count, bool is_cut)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct frame));
	GString *out = g_string_new(NULL);

	backtrace_append_folded(
		out, &(struct stack){ g_array_append_vals(array, frames, count), is_cut });
	return g_string_free(out, FALSE);
}

static void test_folded_names(void)
{
	const struct frame frames[] = {
		{ .function = "<[u8; 4] as a::B>::c" },
		{ .function = "two\nlines" },
		{ .binary = "/lib/lib;z.so" },
		{ .binary = "[vdso]" },
		{ .address = 1 },
		{ .function = "main" },
	};
	g_autofree char *text = folded(frames, G_N_ELEMENTS(frames), false);

	g_assert_cmpstr(
		text, ==,
		"main;[unknown];[vdso];[lib\\x3bz.so];two\\nlines;<[u8\\x3b 4] as a::B>::c");
}

static void test_folded_cut(void)
{
	const struct frame frames[] = { { .function = "inner" }, { .function = "outer" } };
	g_autofree char *cut = folded(frames, 2, true);
	g_autofree char *empty = folded(frames, 0, true);

	g_assert_cmpstr(cut, ==, "[cut short];outer;inner");
	g_assert_cmpstr(empty, ==, "[cut short]");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/backtrace/folded-names", test_folded_names);
	g_test_add_func("/backtrace/folded-cut", test_folded_cut);
	return g_test_run();
}
