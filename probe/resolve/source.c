#include "probe/resolve/source.h"

#include "dwarf/binary/download.h"
#include "dwarf/elf/rooted.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void source_free(struct source *source)
{
	if (!source)
		return;
	g_free(source->path);
	g_free(source->text);
	g_ptr_array_unref(source->lines);
	g_free(source);
}

/* Compilers end a line at LF, CRLF or a lone CR. */
static GPtrArray *split_lines(char *text, size_t size)
{
	GPtrArray *lines = g_ptr_array_new();
	char *at = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);

	for (const char *end = text + size; at < end; at++) {
		g_ptr_array_add(lines, at);
		while (at < end && *at != '\n' && *at != '\r')
			at++;

		bool is_pair = at[0] == '\r' && at[1] == '\n';

		*at = '\0';
		at += is_pair;
	}
	return lines;
}

/* Takes over `fd`. Only as much is read as the file claims to have: some in /proc never end. */
static struct source *read_source(int fd, const char *path, GError **error)
{
	struct stat status = { 0 };
	bool fits = fstat(fd, &status) == 0 && status.st_size <= SOURCE_MAX_SIZE;
	g_autofree char *text = fits ? g_malloc(status.st_size + 1) : NULL;
	ssize_t size = fits ? read(fd, text, status.st_size) : -1;
	int cause = errno;

	close(fd);
	if (size < 0) {
		g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot read the source %s: %s", path,
			    fits ? g_strerror(cause) : "it is too large, at over 64 MiB");
		return NULL;
	}
	text[size] = '\0';

	struct source source = { g_strdup(path), text, split_lines(text, size) };

	text = NULL;
	return g_memdup2(&source, sizeof(source));
}

/* The recorded path below `folder`, and then with more and more of its start left out. */
static void add_below(GPtrArray *paths, const char *folder, const char *path)
{
	for (const char *rest = path; rest; rest = strchr(rest, '/')) {
		rest += strspn(rest, "/");
		g_ptr_array_add(paths,
				folder ? g_build_filename(folder, rest, NULL) : g_strdup(rest));
	}
}

static int open_first(const char *root, const GPtrArray *paths, const char **found,
		      GError **obstacle)
{
	for (guint i = 0; i < paths->len; i++) {
		g_autoptr(GError) error = NULL;
		int fd = rooted_open(root, paths->pdata[i], &error);

		*found = paths->pdata[i];
		if (fd >= 0)
			return fd;
		if (!*obstacle && error->code != FAILURE_NOT_FOUND)
			*obstacle = g_steal_pointer(&error);
	}
	return -1;
}

struct source *source_open(struct binary *binary, const struct source_file *file,
			   const char *folder, GError **error)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) recorded = g_ptr_array_new();
	g_autoptr(GPtrArray) nearby = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) obstacle = NULL;
	g_autofree char *downloaded = NULL;
	const char *found = NULL;

	if (folder)
		add_below(chosen, folder, file->path);
	g_ptr_array_add(recorded, (char *)file->path);
	add_below(nearby, NULL, file->path);

	int fd = open_first(NULL, chosen, &found, &obstacle);

	/* A container's binary does not get to name a file of the host. */
	if (fd < 0)
		fd = open_first(binary->search.root, recorded, &found, &obstacle);
	if (fd < 0)
		fd = open_first(NULL, nearby, &found, &obstacle);
	if (fd < 0 && download_is_configured() && *binary->file->id.build_id)
		found = downloaded = download_source(binary->file->id.build_id, file->path, NULL);
	if (downloaded)
		fd = elffile_open_regular(downloaded, NULL);
	if (fd >= 0)
		return read_source(fd, downloaded ? file->path : found, error);
	g_set_error(
		error, FAILURE, FAILURE_REFUSED, "the source file %s was not found%s%s\n%s",
		file->path, folder ? ", nor below " : "", folder ?: "",
		obstacle
			? obstacle->message
			: "name the folder that holds the sources with -s, or set DEBUGINFOD_URLS");
	return NULL;
}

const char *source_line(const struct source *source, unsigned number)
{
	return number && number <= source->lines->len ? source->lines->pdata[number - 1] : NULL;
}

static char *without_spaces(const char *text, bool is_pattern)
{
	GString *out = g_string_new(NULL);

	for (; *text; text++)
		if (!g_ascii_isspace(*text) &&
		    !(is_pattern && *text == '\\' && g_ascii_isspace(text[1])))
			g_string_append_c(out, *text);
	return g_string_free(out, false);
}

bool source_line_matches(const char *line, const char *pattern)
{
	g_autofree char *bare_line = without_spaces(line, false);
	g_autofree char *bare_pattern = without_spaces(pattern, true);

	return fnmatch(bare_pattern, bare_line, 0) == 0;
}
