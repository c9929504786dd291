#include "tests/support/sample.h"

#include <libdeflate.h>

void sample_init(struct sample *sample, bool has_lines)
{
	*sample = (struct sample){ .machine = EM_X86_64 };
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		sample->sections[id] = g_byte_array_new();

	GByteArray *abbrev = sample->sections[SECTION_ABBREV];

	SAMPLE_PUT(abbrev, SAMPLE_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes, DW_AT_comp_dir,
		   DW_FORM_string, has_lines ? DW_AT_stmt_list : DW_AT_decl_line,
		   DW_FORM_sec_offset, 0, 0);
	SAMPLE_PUT(abbrev, SAMPLE_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes, DW_AT_name,
		   DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data1, 0, 0);
	SAMPLE_PUT(abbrev, SAMPLE_INLINED, DW_TAG_inlined_subroutine, DW_CHILDREN_no,
		   DW_AT_abstract_origin, DW_FORM_ref4, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc,
		   DW_FORM_data1, 0, 0);
}

void sample_clear(struct sample *sample)
{
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		g_byte_array_unref(sample->sections[id]);
}

void sample_put_number(GByteArray *array, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++, value >>= 8)
		SAMPLE_PUT(array, value);
}

void sample_put_string(GByteArray *array, const char *text)
{
	g_byte_array_append(array, (const uint8_t *)text, strlen(text) + 1);
}

void sample_end_length(GByteArray *array, size_t start)
{
	uint32_t length = GUINT32_TO_LE(array->len - start - sizeof(length));

	memcpy(array->data + start, &length, sizeof(length));
}

size_t sample_begin_unit(struct sample *sample)
{
	GByteArray *info = sample->sections[SECTION_INFO];
	size_t start = info->len;

	SAMPLE_PUT(info, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, SAMPLE_UNIT);
	sample_put_string(info, "/src/build");
	sample_put_number(info, 0, 4);
	return start;
}

void sample_end_unit(struct sample *sample, size_t start)
{
	SAMPLE_PUT(sample->sections[SECTION_INFO], 0);
	sample_end_length(sample->sections[SECTION_INFO], start);
}

size_t sample_begin_function(struct sample *sample, const char *name, uint64_t address)
{
	GByteArray *info = sample->sections[SECTION_INFO];
	size_t start = info->len;

	SAMPLE_PUT(info, SAMPLE_FUNCTION);
	sample_put_string(info, name);
	sample_put_number(info, address, 8);
	SAMPLE_PUT(info, 16);
	return start;
}

void sample_add_unit(struct sample *sample, const char *name, uint64_t address)
{
	size_t start = sample_begin_unit(sample);

	sample_begin_function(sample, name, address);
	SAMPLE_PUT(sample->sections[SECTION_INFO], 0);
	sample_end_unit(sample, start);
}

static void put_compressed(GByteArray *image, const GByteArray *contents, uint64_t claimed_size)
{
	struct libdeflate_compressor *state = libdeflate_alloc_compressor(1);
	size_t room = libdeflate_zlib_compress_bound(state, contents->len);
	g_autofree uint8_t *stream = g_malloc(room);
	Elf64_Chdr header = { .ch_type = ELFCOMPRESS_ZLIB,
			      .ch_size = claimed_size ?: contents->len };

	g_byte_array_append(image, (const uint8_t *)&header, sizeof(header));
	g_byte_array_append(
		image, stream,
		libdeflate_zlib_compress(state, contents->data, contents->len, stream, room));
	libdeflate_free_compressor(state);
}

static Elf64_Shdr put_section(const struct sample *sample, enum section_id id, GByteArray *image)
{
	const GByteArray *contents = sample->sections[id];
	Elf64_Shdr header = { .sh_type = SHT_PROGBITS, .sh_offset = image->len };

	if (sample->compressed && contents->len) {
		header.sh_flags = SHF_COMPRESSED;
		put_compressed(image, contents, id == SECTION_INFO ? sample->claimed_size : 0);
	} else {
		g_byte_array_append(image, contents->data, contents->len);
	}
	header.sh_size = image->len - header.sh_offset;
	return header;
}

GBytes *sample_image(const struct sample *sample)
{
	enum {
		TEXT = 1,
		MARKERS,
		NAMES,
		FIRST_DEBUG
	};
	g_autoptr(GByteArray) names = g_byte_array_new();
	GByteArray *image = g_byte_array_set_size(g_byte_array_new(), sizeof(Elf64_Ehdr));
	Elf64_Shdr sections[FIRST_DEBUG + SECTION_COUNT] = {
		[TEXT] = { .sh_type = SHT_NOBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_addr = SAMPLE_CODE,
			   .sh_size = SAMPLE_CODE_SIZE },
	};
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = sample->machine,
		.e_version = EV_CURRENT,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = G_N_ELEMENTS(sections),
		.e_shstrndx = NAMES,
	};

	SAMPLE_PUT(names, 0);
	sections[MARKERS] = (Elf64_Shdr){ .sh_name = names->len,
					  .sh_type = SHT_NOTE,
					  .sh_offset = image->len,
					  .sh_size = sample->markers.size };
	sample_put_string(names, ".note.stapsdt");
	g_byte_array_append(image, sample->markers.data, sample->markers.size);
	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		sections[FIRST_DEBUG + id] = put_section(sample, id, image);
		sections[FIRST_DEBUG + id].sh_name = names->len;
		SAMPLE_PUT(names, '.');
		sample_put_string(names, sections_name(id));
	}
	sections[NAMES] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					.sh_offset = image->len,
					.sh_size = names->len };
	g_byte_array_append(image, names->data, names->len);
	sample_put_number(image, 0, -image->len % 8);
	header.e_shoff = image->len;
	g_byte_array_append(image, (const uint8_t *)sections, sizeof(sections));
	memcpy(image->data, &header, sizeof(header));
	return g_byte_array_free_to_bytes(image);
}

void sample_write(const struct sample *sample, const char *path)
{
	g_autoptr(GBytes) image = sample_image(sample);

	g_assert_true(g_file_set_contents_full(path, g_bytes_get_data(image, NULL),
					       g_bytes_get_size(image), G_FILE_SET_CONTENTS_NONE,
					       0644, NULL));
}

static struct sample_view view_of(struct elffile *file)
{
	struct sample_view view = { .file = file };

	g_assert_nonnull(file);
	view.info = debuginfo_open(file, NULL, &view.error);
	return view;
}

struct sample_view sample_view(const struct sample *sample)
{
	size_t size;
	void *image = g_bytes_unref_to_data(sample_image(sample), &size);

	return view_of(elffile_from_memory(image, size, "sample", NULL));
}

struct sample_view sample_view_file(const char *path)
{
	return view_of(elffile_open(path, NULL));
}

void sample_view_clear(struct sample_view *view)
{
	debuginfo_free(view->info);
	elffile_free(view->file);
	g_clear_error(&view->error);
}

unsigned sample_count_functions(const struct sample_view *view, const char *key)
{
	g_assert_no_error(view->error);

	g_autoptr(GArray) found = index_functions(debuginfo_index(view->info), key);

	return found->len;
}
