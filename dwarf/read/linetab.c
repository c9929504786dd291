#include "dwarf/read/linetab.h"

#include "dwarf/base/parallel.h"
#include "dwarf/read/lineprogram.h"

#include <limits.h>

/* A program of so many bytes takes longer to scan than a thread takes to start. */
#define LONG_PROGRAM (64 << 10)

struct linetab {
	const struct elffile *file;
	const char *directory;
	char *clean_directory;
	struct lineheader header;
	struct source_file *files; /* by number, each filled in on first use */
	struct lineprogram *program; /* once it is needed */
	struct parallel_task scanning; /* has `program` to itself until it is awaited */
};

static const struct lineheader_path *path_at(const GArray *paths, uint64_t number)
{
	const struct lineheader_path *all = (const void *)paths->data;

	return number < paths->len && all[number].name ? &all[number] : NULL;
}

/* Drops the last component of a clean path, unless there is none or it is "..". */
static bool go_up(GString *path)
{
	const char *slash = strrchr(path->str, '/');
	const char *last = slash ? slash + 1 : path->str;

	if (!path->len || g_str_equal(last, ".."))
		return false;
	g_string_truncate(path, slash ? MAX(slash - path->str, 1) : 0);
	return true;
}

/* Unlike g_canonicalize_filename(), leaves a relative path relative. */
static void append_path(GString *path, const char *more)
{
	if (*more == '/')
		g_string_assign(path, "/");
	for (const char *end = more + strnlen(more, PATH_MAX); more < end;) {
		const char *slash = memchr(more, '/', end - more) ?: end;
		size_t length = slash - more;
		bool is_dots = length <= 2 && strspn(more, ".") >= length;

		if (!is_dots || (length == 2 && !go_up(path))) {
			if (path->len && path->str[path->len - 1] != '/')
				g_string_append_c(path, '/');
			g_string_append_len(path, more, (gssize)length);
		}
		more = slash < end ? slash + 1 : end;
	}
}

char *linetab_clean_path(const char *path)
{
	GString *clean = g_string_new(NULL);

	append_path(clean, path);
	return g_string_free(clean, false);
}

struct linetab *linetab_open(const struct linetab_source *source)
{
	struct linetab *table = g_new0(struct linetab, 1);

	lineheader_init(&table->header);
	if (!lineheader_read(&table->header, source->sections, source->alt, source->offset)) {
		linetab_free(table);
		return NULL;
	}

	const struct lineheader_path *first = path_at(table->header.directories, 0);

	table->file = source->file;
	table->directory = source->directory ?: first ? first->name : "";
	table->clean_directory = linetab_clean_path(table->directory);
	table->files = g_new0(struct source_file, table->header.files->len);
	return table;
}

void linetab_free(struct linetab *table)
{
	if (!table)
		return;
	parallel_await(&table->scanning);
	for (size_t i = 0; table->files && i < linetab_file_count(table); i++)
		g_free((char *)table->files[i].path);
	lineheader_clear(&table->header);
	g_free(table->clean_directory);
	g_free(table->files);
	g_clear_pointer(&table->program, lineprogram_free);
	g_free(table);
}

static const char *relative_to(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	if (!length || strncmp(path, directory, length) != 0)
		return path;
	if (directory[length - 1] == '/')
		return path + length;
	return path[length] == '/' ? path + length + 1 : path;
}

static char *full_path(const struct linetab *table, const struct lineheader_path *file)
{
	const struct lineheader_path *folder = path_at(table->header.directories, file->directory);
	GString *path = g_string_new(table->clean_directory);

	/* DWARF 5's directory 0 is the compile directory once more. */
	if (folder && file->directory == 0 && *folder->name && !g_str_equal(folder->name, "."))
		g_string_truncate(path, 0);
	if (folder)
		append_path(path, folder->name);
	append_path(path, file->name);
	return g_string_free(path, false);
}

const struct source_file *linetab_file(struct linetab *table, uint64_t number)
{
	const struct lineheader_path *entry = path_at(table->header.files, number);

	if (!entry)
		return NULL;

	struct source_file *file = &table->files[number];

	if (!file->path) {
		file->path = full_path(table, entry);
		file->name = relative_to(file->path, table->clean_directory);
		file->directory = table->directory;
	}
	return file;
}

size_t linetab_file_count(const struct linetab *table)
{
	return table->header.files->len;
}

static void scan(void *data)
{
	struct linetab *table = data;

	table->program = lineprogram_scan(&table->header, table->file);
}

void linetab_scan_ahead(struct linetab *table)
{
	if (!table->scanning.run && !table->program &&
	    cursor_left(&table->header.program) >= LONG_PROGRAM)
		parallel_start(&table->scanning, scan, table);
}

const struct line_row *linetab_rows_around(struct linetab *table, uint64_t start, uint64_t end,
					   size_t *count)
{
	parallel_await(&table->scanning);
	if (!table->program)
		scan(table);
	return lineprogram_rows(table->program, start, end, count);
}

const struct line_row *linetab_rows(struct linetab *table, size_t *count)
{
	return linetab_rows_around(table, 0, UINT64_MAX, count);
}

bool linetab_is_complete(struct linetab *table)
{
	parallel_await(&table->scanning);
	return !table->program || lineprogram_is_complete(table->program);
}
