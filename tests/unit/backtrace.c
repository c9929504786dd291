/* The printed forms of a stack. */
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

static void test_with_source(void)
{
	const struct frame frames[] = {
		{ 0x1023, "cached", "handle.cold", 35, "/bin/server", "cache.h", 22, true, 0, 0 },
		{ 0x1023, "handle", "handle.cold", 35, "/bin/server", "\033.c", 34, false, 0, 0 },
		{ .address = 0x7f10, .offset = 0x10, .binary = "/lib/libz.so" },
	};
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct frame));
	g_autoptr(GString) out = g_string_new(NULL);

	backtrace_append_text(out, &(struct stack){ g_array_append_vals(array, frames, 3), true },
			      true);
	g_assert_cmpstr(out->str, ==,
			"\tcached at cache.h:22 (inlined)\n"
			"\thandle.cold+35 at \\x1b.c:34 in /bin/server\n"
			"\t<unresolved> at 0x10 in /lib/libz.so\n"
			"\t... (cut short)\n");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/backtrace/folded-names", test_folded_names);
	g_test_add_func("/backtrace/folded-cut", test_folded_cut);
	g_test_add_func("/backtrace/with-source", test_with_source);
	return g_test_run();
}
