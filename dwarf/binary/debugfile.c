#include "dwarf/binary/debugfile.h"

#include "dwarf/binary/download.h"
#include "dwarf/elf/rooted.h"
#include "dwarf/elf/unpack.h"
#include "dwarf/read/supplement.h"

#include <libdeflate.h>
#include <string.h>

#define DEBUG_FOLDER "/usr/lib/debug"

struct wanted {
	const struct search *search;
	const char *build_id; /* empty when unknown */
	bool has_crc;
	uint32_t crc;
	const struct elffile *stripped; /* that it is for; may be NULL */
	struct bytes checksum; /* of a supplementary file, which has no build-id */
	bool is_alt; /* may hold nothing but strings */
	GString *tried;
};

static bool is_same_build(const struct wanted *wanted, const struct elffile *file)
{
	struct bytes checksum =
		wanted->checksum.size ? supplement_of(file).checksum : (struct bytes){ 0 };

	if (checksum.size)
		return checksum.size == wanted->checksum.size &&
		       memcmp(checksum.data, wanted->checksum.data, checksum.size) == 0;
	if (wanted->build_id[0] && file->id.build_id[0])
		return strcmp(wanted->build_id, file->id.build_id) == 0;

	size_t size;
	const char *contents = wanted->has_crc ? elf_rawfile(file->elf, &size) : NULL;

	return contents && libdeflate_crc32(0, contents, size) == wanted->crc;
}

/*
 * BOLT moves code after linking, and leaves .gnu_debuglink and .gnu_debugdata as they were. It
 * keeps the old code in a section of its own, and its command line in a note. A debug file that was
 * split off afterwards has these too; any other describes code that no longer runs.
 */
static bool predates_bolt(const struct elffile *debug, const struct elffile *stripped)
{
	static const char *const traces[] = { ".note.bolt_info", ".bolt.org.text",
					      ".bolt.org.eh_frame" };
	bool is_rewritten = false;

	for (size_t i = 0; stripped && i < G_N_ELEMENTS(traces); i++) {
		if (elffile_section(debug, traces[i]))
			return false;
		is_rewritten |= elffile_section(stripped, traces[i]) != NULL;
	}
	return is_rewritten;
}

static struct elffile *try_file(const struct wanted *wanted, const char *root, const char *path)
{
	int fd = rooted_open(root, path, NULL);
	g_autoptr(elffile) file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);
	const char *fault = "";

	if (file && !is_same_build(wanted, file))
		fault = " (of another build)";
	else if (file && predates_bolt(file, wanted->stripped))
		fault = " (stale: BOLT has moved the code since; run it with --update-debug-sections)";
	else if (file && !wanted->is_alt && !elffile_has_dwarf(file))
		fault = " (has no DWARF)";
	else if (file)
		return g_steal_pointer(&file);
	g_string_append_printf(wanted->tried, "\n  %s%s%s", root ?: "", failure_one_line(path),
			       fault);
	return NULL;
}

static struct elffile *try_roots(const struct wanted *wanted, const char *path)
{
	const struct search *search = wanted->search;
	struct elffile *file = search->root ? try_file(wanted, search->root, path) : NULL;

	if (!file && search->symfs) {
		g_autofree char *below = g_build_filename(search->symfs, path, NULL);

		file = try_file(wanted, NULL, below);
	}
	return file ?: try_file(wanted, NULL, path);
}

static char *perf_cache_folder(void)
{
	const char *chosen = g_getenv("PERF_BUILDID_DIR");

	return chosen ? g_strdup(chosen) : g_build_filename(g_get_home_dir(), ".debug", NULL);
}

static struct elffile *try_perf_cache(const struct wanted *wanted)
{
	static const char *const entries[] = { "debug", "elf" };
	g_autofree char *folder = perf_cache_folder();
	struct elffile *file = NULL;

	for (size_t i = 0; !file && i < G_N_ELEMENTS(entries); i++) {
		g_autofree char *path =
			g_strdup_printf("%s/.build-id/%.2s/%s/%s", folder, wanted->build_id,
					wanted->build_id + 2, entries[i]);

		file = try_file(wanted, NULL, path);
	}
	return file;
}

static struct elffile *try_places(const struct wanted *wanted, const char *const *paths)
{
	struct elffile *file = NULL;

	if (wanted->build_id[0]) {
		g_autofree char *path = g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
							wanted->build_id, wanted->build_id + 2);

		file = try_roots(wanted, path);
	}
	for (; !file && *paths; paths++)
		file = try_roots(wanted, *paths);
	if (file || !wanted->build_id[0])
		return file;
	file = try_perf_cache(wanted);
	if (file || !download_is_configured())
		return file;

	g_autoptr(GError) error = NULL;
	g_autofree char *downloaded = download_debug_file(wanted->build_id, &error);

	if (downloaded)
		return try_file(wanted, NULL, downloaded);
	g_string_append_printf(wanted->tried, "\n  %s", error->message);
	return NULL;
}

struct elffile *debugfile_by_build_id(const struct search *search, const char *build_id,
				      const char *const *paths, GString *tried)
{
	return try_places(
		&(struct wanted){ .search = search, .build_id = build_id, .tried = tried }, paths);
}

/* The name that a link section starts with, and in `rest` what follows it. */
static const char *read_link(const struct elffile *file, const char *section, struct bytes *rest)
{
	struct bytes link = elffile_contents(elffile_section(file, section));
	const uint8_t *end = link.size ? memchr(link.data, 0, link.size) : NULL;

	if (!end || end == link.data)
		return NULL;
	*rest = (struct bytes){ end + 1, link.size - (end + 1 - link.data) };
	return (const char *)link.data;
}

struct elffile *debugfile_find(const struct search *search, const struct elffile *file,
			       const char *path, GString *tried)
{
	struct wanted wanted = {
		.search = search, .build_id = file->id.build_id, .stripped = file, .tried = tried
	};
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *folder = g_path_get_dirname(path);
	struct bytes rest;
	const char *link = read_link(file, ".gnu_debuglink", &rest);

	if (link && rest.size >= sizeof(wanted.crc) && !strchr(link, '/')) {
		g_autofree char *beside = g_build_filename(folder, link, NULL);
		g_autofree char *below = g_build_filename(folder, ".debug", link, NULL);
		g_autofree char *global = g_build_filename(DEBUG_FOLDER, folder, link, NULL);

		memcpy(&wanted.crc, rest.data + rest.size - sizeof(wanted.crc), sizeof(wanted.crc));
		wanted.crc = elffile_big_endian(file) ? GUINT32_FROM_BE(wanted.crc)
						      : GUINT32_FROM_LE(wanted.crc);
		wanted.has_crc = true;
		g_strv_builder_add_many(builder, beside, below, global, NULL);
	}

	g_autofree char *mirrored = g_build_filename(DEBUG_FOLDER, path, NULL);
	char *compression = file->header.e_type == ET_REL ? g_strrstr(mirrored, ".ko.") : NULL;

	/* A compressed module's debug file is not. */
	if (compression)
		compression[strlen(".ko")] = '\0';

	g_autofree char *suffixed = g_strconcat(mirrored, ".debug", NULL);

	if (wanted.build_id[0])
		g_strv_builder_add_many(builder, suffixed, mirrored, NULL);
	/* A tree of unstripped copies is what --symfs usually names. */
	if (search->symfs)
		g_strv_builder_add(builder, path);

	g_auto(GStrv) paths = g_strv_builder_end(builder);

	return try_places(&wanted, (const char *const *)paths);
}

struct elffile *debugfile_find_alt(const struct search *search, const struct elffile *debug,
				   bool *needed, GString *tried)
{
	struct identity id = { 0 };
	struct bytes rest;
	const char *link = read_link(debug, ".gnu_debugaltlink", &rest);
	struct supplement supplement = supplement_of(debug);

	if (!link && supplement.path && *supplement.path) {
		link = supplement.path;
		rest = supplement.checksum;
	}
	*needed = link;
	if (!link)
		return NULL;
	identity_set_build_id(&id, rest.data, rest.size);

	g_autofree char *real = rooted_path_of(search->root, debug->fd);
	g_autofree char *folder = g_path_get_dirname(real ?: debug->path);
	g_autofree char *path = g_canonicalize_filename(link, real ? folder : NULL);
	/* A debug package that was only unpacked has its companion below the same prefix. */
	const char *inside = real ? strstr(real, DEBUG_FOLDER "/") : NULL;
	g_autofree char *unpacked =
		inside && inside > real && link[0] == '/'
			? g_strdup_printf("%.*s%s", (int)(inside - real), real, link)
			: NULL;
	struct wanted wanted = { .search = search,
				 .build_id = id.build_id,
				 .checksum = supplement.checksum,
				 .is_alt = true,
				 .tried = tried };

	return try_places(&wanted, (const char *const[]){ path, unpacked, NULL });
}

struct elffile *debugfile_mini(const struct elffile *file)
{
	int fd = unpack_to_file(elffile_contents(elffile_section(file, ".gnu_debugdata")),
				file->path, NULL);
	g_autoptr(elffile) mini = fd < 0 ? NULL : elffile_adopt(fd, file->path, NULL);

	return mini && !predates_bolt(mini, file) ? g_steal_pointer(&mini) : NULL;
}

GPtrArray *debugfile_cached_copies(const char *path)
{
	GPtrArray *copies = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *cache = perf_cache_folder();
	g_autofree char *folder = g_build_filename(cache, path, NULL);
	g_autoptr(GDir) builds = g_dir_open(folder, 0, NULL);

	for (const char *build; builds && (build = g_dir_read_name(builds));) {
		g_autofree char *copy = g_build_filename(folder, build, "elf", NULL);

		if (g_file_test(copy, G_FILE_TEST_IS_REGULAR))
			g_ptr_array_add(copies, g_steal_pointer(&copy));
	}
	return copies;
}
