#include "probe/resolve/hint.h"

#include "probe/base/naming.h"

static void add_path(GString *command, const char *option, const char *path)
{
	g_autofree char *word = path ? naming_shell_word(failure_one_line(path)) : NULL;

	if (word)
		g_string_append_printf(command, " %s %s", option, word);
}

char *hint_command(const struct query *query, const struct target *target)
{
	const struct binary *binary = target->binary;
	GString *command = g_string_new("probe");

	if (binary->kind == BINARY_USER && query->pid)
		g_string_append_printf(command, " -p %d", query->pid);
	if (binary->kind == BINARY_USER && query->target_ns)
		g_string_append_printf(command, " --target-ns %d", query->target_ns);
	add_path(command, "--symfs", query->symfs);
	add_path(command, "-s", query->source);
	if (binary->kind == BINARY_MODULE)
		add_path(command, "-k", query->vmlinux);
	if (binary->file)
		add_path(command,
			 binary->kind == BINARY_USER	 ? "-x"
			 : binary->kind == BINARY_MODULE ? "-m"
							 : "-k",
			 binary->location);
	g_string_append(command, query->no_inlines ? " --no-inlines" : "");
	g_string_append(command, query->force ? " -f" : "");
	return g_string_free(command, false);
}
