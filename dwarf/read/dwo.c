#include "dwarf/read/dwo.h"

#include "dwarf/read/dwp.h"

#include <stdlib.h>
#include <unistd.h>

bool dwo_is_skeleton(const struct rawunit *unit)
{
	return unit->header->list->file == REF_FILE_MAIN && rawdie_has(&unit->root, SLOT_DWO_NAME);
}

uint64_t dwo_id(const struct rawunit *unit)
{
	return rawdie_number(&unit->root, SLOT_DWO_ID, unit->header->id);
}

static void *read_image(int fd, size_t *size)
{
	char magic[SELFMAG];
	struct stat status;

	if (fstat(fd, &status) || status.st_size > DWO_MAX_BYTES ||
	    pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	*size = status.st_size;

	g_autofree void *image = g_try_malloc(*size);

	return image && pread(fd, image, *size, 0) == (ssize_t)*size ? g_steal_pointer(&image)
								     : NULL;
}

/* A .dwo file is of type ET_REL, but needs none of the work that elffile does for a module. */
static struct sections *read_sections(const char *path, GError **error)
{
	int fd = elffile_open_regular(path, error);
	size_t size = 0;

	if (fd < 0)
		return NULL;

	void *image = read_image(fd, &size);

	close(fd);
	if (!image) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s is not an ELF file of at most %d MiB", path, DWO_MAX_BYTES >> 20);
		return NULL;
	}

	g_autoptr(elffile) file = elffile_from_memory(image, size, path, error);

	if (!file)
		return NULL;
	file->id.size = size;
	return sections_open_split(file, error);
}

static const struct unit_header *find_unit(const struct unitlist *units, uint64_t id)
{
	g_auto(rawreader) reader;

	rawreader_init(&reader);
	for (guint i = 0; i < units->headers->len; i++) {
		const struct unit_header *header = unitlist_at(units, i);

		if (header->type != DW_UT_compile && header->type != DW_UT_split_compile)
			continue;

		const struct rawunit *unit = rawreader_unit(&reader, header);

		if (unit && dwo_id(unit) == id)
			return header;
	}
	return NULL;
}

static struct dwo *load(const char *path, bool is_package, const struct rawunit *skeleton,
			uint64_t file, GError **error)
{
	g_autoptr(dwo) loaded = g_new0(struct dwo, 1);

	loaded->sections = is_package ? dwp_extract(path, dwo_id(skeleton), error)
				      : read_sections(path, error);
	if (!loaded->sections)
		return NULL;
	loaded->units = unitlist_read(loaded->sections, file, NULL);
	loaded->unit = find_unit(loaded->units, dwo_id(skeleton));
	if (loaded->unit)
		return g_steal_pointer(&loaded);
	g_set_error(error, FAILURE, FAILURE_REFUSED, "%s is damaged or from another build", path);
	return NULL;
}

/* The last is that of a package. */
static GPtrArray *list_places(const struct rawunit *skeleton, const char *name)
{
	const char *directory = rawdie_string(skeleton, &skeleton->root, SLOT_COMP_DIR) ?: ".";
	g_autofree char *binary = realpath(skeleton->sections->path, NULL);
	g_autofree char *beside = g_path_get_dirname(binary ?: skeleton->sections->path);
	g_autofree char *base_name = g_path_get_basename(name);
	GPtrArray *places = g_ptr_array_new_with_free_func(g_free);

	if (g_path_is_absolute(name)) {
		g_ptr_array_add(places, g_strdup(name));
	} else {
		g_ptr_array_add(places,
				g_build_filename(g_path_is_absolute(directory) ? "" : beside,
						 directory, name, NULL));
		g_ptr_array_add(places, g_build_filename(beside, name, NULL));
	}
	g_ptr_array_add(places, g_build_filename(beside, base_name, NULL));
	g_ptr_array_add(places, g_strconcat(binary ?: skeleton->sections->path, ".dwp", NULL));
	return places;
}

struct dwo *dwo_open(const struct rawunit *skeleton, uint64_t file, GError **error)
{
	const char *name = rawdie_string(skeleton, &skeleton->root, SLOT_DWO_NAME) ?: "";
	g_autoptr(GPtrArray) places = list_places(skeleton, name);
	g_autoptr(GError) refusal = NULL;

	for (guint i = 0; i < places->len; i++) {
		g_autoptr(GError) problem = NULL;
		struct dwo *found =
			load(places->pdata[i], i + 1 == places->len, skeleton, file, &problem);

		if (found)
			return found;
		if (!refusal && !g_error_matches(problem, FAILURE, FAILURE_NOT_FOUND))
			refusal = g_steal_pointer(&problem);
	}
	if (refusal)
		g_propagate_error(error, g_steal_pointer(&refusal));
	else
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "%s is missing, which holds split debug info of %s\n"
			    "put it back, or beside the binary",
			    (char *)places->pdata[0], skeleton->sections->path);
	return NULL;
}

void dwo_free(struct dwo *dwo)
{
	if (!dwo)
		return;
	unitlist_free(dwo->units);
	sections_free(dwo->sections);
	g_free(dwo);
}
