#include "tests/support/scratch.h"

scratch *scratch_new(void)
{
	char *folder = g_dir_make_tmp("probe-test-XXXXXX", NULL);

	g_assert_nonnull(folder);
	return folder;
}

void scratch_remove(scratch *folder)
{
	scratch_run("rm", "-rf", folder, NULL);
	g_free(folder);
}

void scratch_run(const char *program, ...)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	va_list args;
	int status;

	va_start(args, program);
	for (const char *word = program; word; word = va_arg(args, const char *))
		g_ptr_array_add(words, (void *)word);
	va_end(args);
	g_ptr_array_add(words, NULL);
	if (g_spawn_sync(NULL, (char **)words->pdata, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
			 NULL, &status, &error))
		g_spawn_check_wait_status(status, &error);
	g_assert_no_error(error);
}
