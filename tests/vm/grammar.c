/* The check of definitions agrees with the kernel, both ways. */
#include "tests/support/random_definition.h"
#include "tracefs/errlog.h"
#include "tracefs/events.h"
#include "tracefs/features.h"
#include "tracefs/tracefile.h"

#include <fcntl.h>

#define SEED 20240608
#define ROUNDS 1500

static struct event_def *empty_definition(enum event_kind kind, bool is_return)
{
	struct event_def *def = definition_new(kind);

	def->is_return = is_return;
	def->group = g_strdup("grammar");
	def->name = g_strdup("sample");
	if (kind == EVENT_UPROBE)
		def->path = g_strdup("/bin/busybox");
	else
		def->symbol = g_strdup("vfs_read");
	return def;
}

/* A last argument that is always refused spares the kernel adding a probe, and removing it. */
static bool kernel_parses(int events, const struct event_def *def)
{
	g_autofree char *text = definition_format(def);
	g_autofree char *line = g_strconcat(text, " last=%nonesuch\n", NULL);

	g_assert_false(tracefile_write_to(events, line));

	g_auto(errlog_entry) entry = { 0 };

	return errlog_find(g_strchomp(line), &entry) && g_str_has_prefix(entry.word, "last=");
}

/* What only some kernels accept, or accept and then show nonsense for. */
static bool is_refused_on_purpose(const struct event_def *def, const struct event_arg *arg)
{
	const char *type = arg->type ?: "";

	/* Linux 7.3 takes a longer text, but a definition should install on the others too. */
	if (strlen(arg->fetch) + (arg->type ? strlen(type) + 1 : 0) > DEFINITION_MAX_ARG_TEXT)
		return true;
	/* Linux 6.1 takes the types of kernel symbols for uprobes too. */
	if (def->kind == EVENT_UPROBE && g_str_has_prefix(type, "sym"))
		return true;
	/* Linux 5.10 takes an array of strings from a constant, which is in no memory. */
	if (*arg->fetch == '\\' && strstr(type, "string["))
		return true;
	return strstr(arg->fetch, "@+") && features_has_quirk(QUIRK_FILE_OFFSET_TWICE);
}

static void test_arguments(const void *kind)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	unsigned accepted = 0;

	g_assert_true(tracefile_check(NULL));

	g_auto(descriptor) events = tracefile_open("dynamic_events", O_WRONLY | O_APPEND, NULL);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(event_def) def =
			empty_definition(GPOINTER_TO_INT(kind), g_rand_boolean(random));
		const struct event_arg *arg = random_definition_add_arg(random, def);
		bool passes = definition_check(def, NULL) && events_check_fetches(def, NULL);

		if (!passes && is_refused_on_purpose(def, arg))
			continue;
		accepted += passes;
		if (passes == kernel_parses(events, def))
			continue;
		g_test_fail();
		g_test_message("the check %s %s:%s", passes ? "accepts" : "refuses", arg->fetch,
			       arg->type);
	}
	g_assert_cmpuint(accepted, >, ROUNDS / 5);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/grammar/uprobe", GINT_TO_POINTER(EVENT_UPROBE), test_arguments);
	g_test_add_data_func("/grammar/kprobe", GINT_TO_POINTER(EVENT_KPROBE), test_arguments);
	return g_test_run();
}
