#include "tracefs/definition.h"

#include "tests/support/random_definition.h"
#include "tracefs/errlog.h"
#include "tracefs/events.h"

#include <string.h>

#define SEED 20240607
#define ROUNDS 5000

static void assert_reformats(const char *line, const char *expected)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(event_def) def = definition_parse(line, &error);

	g_assert_no_error(error);

	g_autofree char *text = definition_format(def);

	g_assert_cmpstr(text, ==, expected ?: line);
}

static void test_reads_what_the_kernel_lists(void)
{
	assert_reformats("p:probe_x/ship /a/b:0x1260 depth=%si:s32 $stack", NULL);
	assert_reformats("r:g/e /a:b(c):0x0000000000001260(0x20) arg1=$retval",
			 "r:g/e /a:b(c):0x1260(0x20) arg1=$retval");
	assert_reformats("r10:probe/f__return vfs_read", "r10:probe/f__return vfs_read+0");
	assert_reformats("p:probe/f _text+4493392 a=+0(+8(%di)):b3@2/32", NULL);
	assert_reformats("p:probe/f dummy:f.cold+0x10", "p:probe/f dummy:f.cold+16");
	assert_reformats("p:g/e vfs_read%return", "r:g/e vfs_read+0");
	assert_reformats("f16:fprobes/f__exit vfs_read%return n=file->f_mode", NULL);
	assert_reformats("t:tracepoints/s sched_switch", NULL);
	assert_reformats("p:kprobes/p_0x1 0x00000000deadbeef", "p:kprobes/p_0x1 0xdeadbeef");
	assert_reformats("p:kprobes/p_0x1 0x(____ptrval____)", "p:kprobes/p_0x1 0x0");
}

static void test_refuses_other_lines(void)
{
	const char *const lines[] = {
		"",
		"p:g/e",
		"-:g/e f",
		"s:synthetic/x u64 a",
		"e:g/e sched.sched_switch",
		"p f",
		"p:g/e /a",
		"p:g/e /a:zz",
		"p:g/e /a:1(2",
		"p:g/e f+x",
		"p:g/e f\n-:g/",
		"p:g/e /a:0x10000000000000000",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		g_assert_null(definition_parse(lines[i], NULL));
}

static void assert_checked(const char *line, const char *reason)
{
	g_autoptr(event_def) def = definition_parse(line, NULL);
	g_autoptr(GError) error = NULL;

	g_test_message("%s", line);
	g_assert_true(definition_check(def, &error) == !reason);
	if (reason)
		g_assert_nonnull(strstr(error->message, reason));
}

static void test_check(void)
{
	const char *const cases[][2] = {
		{ "p:g/e /a:1 $comm s=\\\"hi\":string \\-5:s8 +u0(%di):ustring @+8 $stack2", NULL },
		{ "p:g/e f $arg1 @jiffies+8:u32[4] %ip:symstr file->f_mode $arg2:%pd", NULL },
		{ "p:g-h/e f", "group" },
		{ "p:g/1e f", "event" },
		{ "p:g/ f", "empty" },
		{ "p:g/e f#", "symbol" },
		{ "p:g/e f+4294967296", "too far" },
		{ "p5:g/e f", "active calls" },
		{ "r5000:g/e f", "4096" },
		{ "p:g/e f a=%di a=%si", "two fields" },
		{ "p:g/e f arg2=%di %si", "two fields" },
		{ "p:g/e f common_pid=%di", "keeps" },
		{ "p:g/e f a23456789012345678901234567890123=%di", "32" },
		{ "p:g/e f $retval", "%return" },
		{ "p:g/e f $arg0", "$arg1" },
		{ "p:g/e /a:1 $arg1", "kernel probes" },
		{ "p:g/e /a:1 @jiffies", "kernel probes" },
		{ "p:g/e /a:1 %ip:symbol", "kernel probes" },
		{ "p:g/e f @+8", "programs" },
		{ "p:g/e f +8(%di", "')'" },
		{ "p:g/e f +8(%di))", "left over" },
		{ "p:g/e f +09(%di)", "load" },
		{ "p:g/e f +0($comm)", "text" },
		{ "p:g/e f $comm:u8", "'string'" },
		{ "p:g/e f %di:string", "memory" },
		{ "p:g/e f %di:u8[2]", "memory" },
		{ "p:g/e f +0(%di):u8[65]", "64" },
		{ "p:g/e f %di:u24", "not a type" },
		{ "p:g/e f %di:b9@24/32", "bit-field" },
		{ "p:g/e f %di#", "'#'" },
		{ "p:g/e f \\\"\033[2J\"", "\\033" },
		{ "p:g/e f +0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(%x)))))))))))))))",
		  "steps" },
		{ "p:g/e f +1000000000(+1000000000(+1000000000(+1000000000(+1000000000(%di)))))",
		  "63" },
		{ "p:g/e f @1:u64[64] @1:u64[64] @1:u64[64] @1:u64[64] @1:u64[64] @1:u64[64] @1:u8",
		  "3072" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_checked(cases[i][0], cases[i][1]);
}

static void test_plain_paths(void)
{
	g_assert_true(definition_path_is_plain("/usr/lib/a:b(c)/caf\xc3\xa9"));
	g_assert_false(definition_path_is_plain("/a b"));
	g_assert_false(definition_path_is_plain("/a#b"));
	g_assert_false(definition_path_is_plain("/a\n-:g/"));
	g_assert_false(definition_path_is_plain("/voil\xc3\xa0"));
	g_assert_false(definition_path_is_plain("prog"));
}

static bool are_compatible(const char *first, const char *second)
{
	g_autoptr(event_def) a = definition_parse(first, NULL);
	g_autoptr(event_def) b = definition_parse(second, NULL);

	return definition_compatible(a, b);
}

static void test_compatible(void)
{
	g_assert_true(are_compatible("p:g/e f a=%di:s32", "p:g/e h+4 a=+8(%sp):s32"));
	g_assert_true(are_compatible("p:g/e f a=%di:b3@2/32", "p:g/e h a=%si:b3@7/32"));
	g_assert_false(are_compatible("p:g/e f a=%di:s32", "p:g/e h a=%di:u32"));
	g_assert_false(are_compatible("p:g/e f a=%di", "p:g/e h b=%di"));
	g_assert_false(are_compatible("p:g/e f a=%di", "p:g/e h"));
	g_assert_false(are_compatible("p:g/e f", "r:g/e f"));
}

static void assert_same(const struct event_def *a, const struct event_def *b)
{
	g_assert_true(a->kind == b->kind && a->is_return == b->is_return);
	g_assert_true(a->maxactive == b->maxactive && a->semaphore == b->semaphore);
	g_assert_cmpuint(a->offset, ==, b->offset);
	g_assert_cmpstr(a->group, ==, b->group);
	g_assert_cmpstr(a->name, ==, b->name);
	g_assert_cmpstr(a->path, ==, b->path);
	g_assert_cmpstr(a->module, ==, b->module);
	g_assert_cmpstr(a->symbol, ==, b->symbol);
	g_assert_cmpuint(a->args->len, ==, b->args->len);
	for (guint i = 0; i < a->args->len; i++) {
		const struct event_arg *left = a->args->pdata[i], *right = b->args->pdata[i];

		g_assert_cmpstr(left->name, ==, right->name);
		g_assert_cmpstr(left->fetch, ==, right->fetch);
		g_assert_cmpstr(left->type, ==, right->type);
	}
}

static void test_formats_and_parses_back(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(event_def) def = random_definition(random);
		g_autoptr(event_def) copy = definition_copy(def);
		g_autofree char *line = definition_format(copy);
		g_autoptr(event_def) parsed = definition_parse(line, NULL);

		g_assert_true(definition_check(def, NULL));
		g_assert_nonnull(parsed);
		assert_same(def, parsed);
	}
}

static void test_list_groups_sites(void)
{
	g_autoptr(event_list) list =
		events_parse("p:g/a f\ns:synthetic/x u64 a\np:h/a /b:0x1\np:g/a h+4\n");

	g_assert_cmpuint(list->events->len, ==, 2);
	g_assert_cmpuint(events_find(list, "g", "a")->defs->len, ==, 2);
	g_assert_null(events_find(list, "synthetic", "x"));
}

static void test_error_log(void)
{
	const char *log = "[    5.1] trace_kprobe: error: Invalid register name\n"
			  "  Command: p:g/e f+0 a=%di b=%zz\n"
			  "                             ^\n"
			  "[    6.2] trace_kprobe: error: The symbol is not unique\n"
			  "  Command: p:other/e show\n"
			  "                     ^\n";
	g_auto(errlog_entry) entry = { 0 };

	g_assert_false(errlog_parse(log, "p:g/e f+0", &entry));
	g_assert_true(errlog_parse(log, "p:g/e f+0 a=%di b=%zz", &entry));
	g_assert_cmpstr(entry.reason, ==, "invalid register name");
	g_assert_cmpstr(entry.word, ==, "b=%zz");
	g_assert_cmpuint(entry.word_index, ==, 3);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/definition/listed", test_reads_what_the_kernel_lists);
	g_test_add_func("/definition/other-lines", test_refuses_other_lines);
	g_test_add_func("/definition/check", test_check);
	g_test_add_func("/definition/plain-paths", test_plain_paths);
	g_test_add_func("/definition/compatible", test_compatible);
	g_test_add_func("/definition/round-trip", test_formats_and_parses_back);
	g_test_add_func("/events/list", test_list_groups_sites);
	g_test_add_func("/errlog/parse", test_error_log);
	return g_test_run();
}
