#include "dwarf/binary/download.h"

#include "dwarf/base/progress.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Linking the library would bring in curl and TLS, at a cost of 12 ms for every start. */
#define LOAD(library, function) ((__typeof__(function) *)dlsym(library, #function))

bool download_is_configured(void)
{
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);

	return servers && *servers;
}

static int show_progress(debuginfod_client *client G_GNUC_UNUSED, long done, long total)
{
	progress_update("downloading from debuginfod",
			total > 0 ? (double)done / (double)total : -1);
	return 0;
}

static char *download(const char *build_id, const char *source, GError **error)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	debuginfod_client *client = library ? LOAD(library, debuginfod_begin)() : NULL;
	const unsigned char *id = (const unsigned char *)build_id;
	char *path = NULL;

	if (!client) {
		/* AT_BASE is the address of the dynamic loader. */
		g_set_error(error, FAILURE, FAILURE_REFUSED, "debuginfod (%s)",
			    getauxval(AT_BASE) ? "cannot load " DEBUGINFOD_SONAME
						 ": install libdebuginfod1"
					       : "left out of the static build");
		return NULL;
	}
	LOAD(library, debuginfod_set_progressfn)(client, show_progress);

	int fd = source ? LOAD(library, debuginfod_find_source)(client, id, 0, source, &path)
			: LOAD(library, debuginfod_find_debuginfo)(client, id, 0, &path);

	progress_end();
	LOAD(library, debuginfod_end)(client);
	if (fd < 0) {
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "debuginfod (%s)", g_strerror(-fd));
		return NULL;
	}
	close(fd);
	return path;
}

char *download_debug_file(const char *build_id, GError **error)
{
	return download(build_id, NULL, error);
}

char *download_source(const char *build_id, const char *path, GError **error)
{
	return download(build_id, path, error);
}
