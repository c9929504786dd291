#include "probe/plan/planfile.h"

#include "probe/install/state.h"

#include <string.h>

/* Apostrophes stand for quotes. */
#define PLAN                                                                                       \
	"{'version': 1, 'events': [{'group': 'g', 'name': 'ship', 'kind': 'uprobe', "              \
	"'spec': 'ship depth', 'binary': {'path': '/a b', 'build_id': '0A1b'}, 'sites': ["         \
	"{'address': '0x1260', 'function': 'ship', 'file': 'o.c', 'line': 7, 'inlined': true, "    \
	"'definition': 'p:g/ship /link:0x260 depth=%si:s32', 'future': []}, "                      \
	"{'definition': 'p:g/ship /link:0x300 depth=%dx:s32'}]}]}"

static char *edited(const char *text, const char *from, const char *to)
{
	GString *copy = g_string_new(text);

	if (from)
		g_assert_cmpuint(g_string_replace(copy, from, to, 1), ==, 1);
	return g_strdelimit(g_string_free(copy, FALSE), "'", '"');
}

static GPtrArray *parse(const char *from, const char *to, GError **error)
{
	g_autofree char *text = edited(PLAN, from, to);

	return planfile_parse(text, strlen(text), error);
}

static void assert_is_the_plan(const GPtrArray *events)
{
	const struct plan_event *event = events->pdata[0];
	const struct plan_site *site = event->sites->pdata[0];

	g_assert_cmpuint(event->sites->len, ==, 2);
	g_assert_cmpstr(event->stem, ==, "ship");
	g_assert_cmpstr(event->spec, ==, "ship depth");
	g_assert_cmpstr(event->binary.id.build_id, ==, "0a1b");
	g_assert_cmpstr(site->def->path, ==, "/a b");
	g_assert_cmpstr(site->file, ==, "o.c");
	g_assert_true(site->address == 0x1260 && site->def->offset == 0x260);
	g_assert_true(site->line == 7 && site->inlined && !site->has_text_offset);
}

static GPtrArray *round_trip(const GPtrArray *events)
{
	g_autoptr(json_object) document = planfile_format(events, false);
	const char *text = json_object_to_json_string(document);

	return planfile_parse(text, strlen(text), NULL);
}

static void test_reads_and_writes(void)
{
	g_autoptr(GPtrArray) events = parse("{'version'", "\xef\xbb\xbf\r\n{'version'", NULL);
	g_autoptr(GPtrArray) again = round_trip(events);

	assert_is_the_plan(events);
	assert_is_the_plan(again);
}

static void test_takes_no_local_facts(void)
{
	g_autoptr(GPtrArray) events =
		parse("'path'", "'root': '/proc/1/root', 'inode': '0x5', 'path'", NULL);
	const struct plan_event *event = events->pdata[0];

	g_assert_true(!event->binary.root && !event->binary.id.inode);
}

static struct plan_event *event_of(const char *line, const struct plan_binary *binary)
{
	struct plan_event *event = plan_event_new(binary);

	plan_event_add_site(event, definition_parse(line, NULL));
	plan_event_rename(event, "g", "e");
	return event;
}

static void test_kernel_sites(void)
{
	g_autoptr(GPtrArray) events = plan_event_array();
	struct plan_event *event =
		event_of("r:g/e dummy:f+0",
			 &(struct plan_binary){ .kind = TARGET_MODULE, .module = "dummy" });
	struct plan_site *site = event->sites->pdata[0];

	site->has_text_offset = site->optional = true;
	site->symbol = g_strdup("f");
	g_ptr_array_add(events, event);

	g_autoptr(GPtrArray) again = round_trip(events);

	event = again->pdata[0];
	site = event->sites->pdata[0];
	g_assert_true(event->binary.kind == TARGET_MODULE && site->has_text_offset &&
		      site->optional);
	g_assert_cmpstr(site->symbol, ==, "f");
}

static void test_refuses_forgeries(void)
{
	const char *const cases[][3] = {
		{ "'version': 1", "'version': 2", "version 2" },
		{ "'version': 1,", "", "version" },
		{ "}]}]}", "}]}", "cut short" },
		{ "}]}]}", "}]}]} {}", "follows" },
		{ "'events': [", "'events': [], 'other': [", "no events" },
		{ "'events': [", "'events': [3, ", "not an object" },
		{ "'sites': [", "'sites': [], 'other': [", "no sites" },
		{ "'line': 7", "'line': '7'", "\"line\"" },
		{ "'line': 7", "'line': -7", "range" },
		{ "'0x1260'", "'1260'", "\"address\"" },
		{ "'0A1b'", "'../x'", "build_id" },
		{ "'/a b'", "null", "path" },
		{ "'/a b'", "'/a\\u0000b'", "null character" },
		{ "'uprobe'", "'kprobe'", "kind" },
		{ "'name': 'ship'", "'name': 'other'", "another event" },
		{ "%si:s32", "%si:s32\\n-:g/", "not a definition" },
		{ "%si:s32", "%si:s32\\r-:g/", "control character" },
		{ "%si:s32", "%si:u32", "differ" },
		{ "/link:0x300", "vfs_read", "differ" },
		{ "[]}", "[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]}", "nesting" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(parse(cases[i][0], cases[i][1], &error));
		g_test_message("%s", error->message);
		g_assert_nonnull(strstr(error->message, cases[i][2]));
	}
}

static void test_refuses_bombs(void)
{
	g_autofree char *text = g_strnfill(PLANFILE_MAX_SIZE + 1, '{');
	g_autoptr(GError) too_large = NULL;
	g_autoptr(GError) too_many = NULL;

	g_assert_null(planfile_parse(text, PLANFILE_MAX_SIZE + 1, &too_large));
	g_assert_nonnull(strstr(too_large->message, "32 MiB"));
	g_assert_null(planfile_parse(text, PLANFILE_MAX_SIZE, &too_many));
	g_assert_nonnull(strstr(too_many->message, "objects"));
}

/* This is the state's first version, which every later release must read. */
#define STATE                                                                                      \
	"{'version': 1, 'events': [{'group': 'g', 'name': 'e', 'spec': 'f', 'binary': "            \
	"{'path': '/caf\xe9', 'device': '0x2', 'inode': '0x5'}, 'sites': [{'function': 'f', "      \
	"'definition': 'p:g/e /a:0x10'}, {'function': 'h', 'definition': 'p:g/e /a:0x20'}]}], "    \
	"'journal': {'adding': true, 'add': [], 'remove': [{'group': 'g', 'name': 'e', 'sites': "  \
	"[], 'uses': [{'instance': '', 'filter': 'a > 1', 'enabled': true}]}]}}"

static struct plan_event *describe(const struct state *state, const char *lines)
{
	g_autoptr(event_list) list = events_parse(lines);

	return state_describe(state, list->events->pdata[0]);
}

static void test_the_kernel_is_the_authority(void)
{
	g_autofree char *text = edited(STATE, NULL, NULL);
	g_autoptr(state) known = state_parse(text, strlen(text), NULL);
	g_autoptr(plan_event) part = describe(known, "p:g/e /a:0x0000000000000020");
	g_autoptr(event_list) none = events_parse("");

	g_assert_true(known->journal->adding && known->journal->remove->len == 1);
	g_assert_cmpstr(part->binary.path, ==, "/caf\xe9");
	g_assert_cmpuint(part->binary.id.inode, ==, 5);
	g_assert_cmpuint(part->sites->len, ==, 1);
	g_assert_cmpstr(((struct plan_site *)part->sites->pdata[0])->function, ==, "h");
	g_assert_null(describe(known, "p:g/e /a:0x10\np:g/e /a:0x30"));
	g_assert_null(describe(known, "p:g/e /a:0x10 a=%di"));
	g_assert_true(state_prune(known, none));
	g_assert_null(describe(known, "p:g/e /a:0x10"));
}

static void test_state_of_another_boot(void)
{
	g_autofree char *text = edited(STATE, "'events'", "'boot_id': 'earlier', 'events'");

	g_assert_null(state_parse(text, strlen(text), NULL));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/planfile/round-trip", test_reads_and_writes);
	g_test_add_func("/planfile/no-local-facts", test_takes_no_local_facts);
	g_test_add_func("/planfile/kernel", test_kernel_sites);
	g_test_add_func("/planfile/forgeries", test_refuses_forgeries);
	g_test_add_func("/planfile/bombs", test_refuses_bombs);
	g_test_add_func("/state/authority", test_the_kernel_is_the_authority);
	g_test_add_func("/state/another-boot", test_state_of_another_boot);
	return g_test_run();
}
