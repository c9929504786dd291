#include "dwarf/go/companion.h"

#include "dwarf/go/emit.h"
#include "dwarf/go/translation.h"

#define WORD 8

/* The sections of the file, by their numbers. */
enum {
	TEXT = TRANSLATION_TEXT_SECTION,
	FIRST_TRANSLATED,
	SYMBOL_NAMES = FIRST_TRANSLATED + TRANSLATION_SECTION_COUNT,
	SECTION_NAMES,
	COUNT,
};

static const char *const names[COUNT] = {
	[0] = "",
	[TEXT] = ".text",
	[FIRST_TRANSLATED + TRANSLATION_INFO] = ".debug_info",
	[FIRST_TRANSLATED + TRANSLATION_ABBREV] = ".debug_abbrev",
	[FIRST_TRANSLATED + TRANSLATION_STR] = ".debug_str",
	[FIRST_TRANSLATED + TRANSLATION_LINE] = ".debug_line",
	[FIRST_TRANSLATED + TRANSLATION_LINE_STR] = ".debug_line_str",
	[FIRST_TRANSLATED + TRANSLATION_RNGLISTS] = ".debug_rnglists",
	[FIRST_TRANSLATED + TRANSLATION_FRAME] = ".debug_frame",
	[FIRST_TRANSLATED + TRANSLATION_SYMTAB] = ".symtab",
	[SYMBOL_NAMES] = ".strtab",
	[SECTION_NAMES] = ".shstrtab",
};

static void align(GString *image)
{
	while (image->len % WORD)
		emit_byte(image, 0);
}

static void emit_section_header(GString *image, const Elf64_Shdr *header)
{
	emit_number(image, header->sh_name, 4);
	emit_number(image, header->sh_type, 4);
	emit_number(image, header->sh_flags, WORD);
	emit_number(image, header->sh_addr, WORD);
	emit_number(image, header->sh_offset, WORD);
	emit_number(image, header->sh_size, WORD);
	emit_number(image, header->sh_link, 4);
	emit_number(image, 0, 4);
	emit_number(image, 0, WORD);
	emit_number(image, header->sh_entsize, WORD);
}

/* Returns where `e_shoff` is. */
static size_t emit_file_header(GString *image, const GElf_Ehdr *model)
{
	emit_bytes(image, model->e_ident, EI_NIDENT);
	emit_number(image, model->e_type, 2);
	emit_number(image, model->e_machine, 2);
	emit_number(image, EV_CURRENT, 4);
	emit_bytes(image, (uint64_t[3]){ 0 }, sizeof(uint64_t[3])); /* e_entry, e_phoff, e_shoff */
	emit_number(image, model->e_flags, 4);
	emit_number(image, sizeof(Elf64_Ehdr), 2);
	emit_number(image, 0, 4); /* e_phentsize, e_phnum */
	emit_number(image, sizeof(Elf64_Shdr), 2);
	emit_number(image, COUNT, 2);
	emit_number(image, SECTION_NAMES, 2);
	return offsetof(Elf64_Ehdr, e_shoff);
}

static void write_image(GString *image, const struct moduledata *module,
			const struct translation *translation)
{
	struct range code = pclntab_range(&module->table);
	Elf64_Shdr headers[COUNT] = { [TEXT] = { .sh_type = SHT_NOBITS,
						 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
						 .sh_addr = code.start,
						 .sh_size = code.end - code.start } };
	Elf64_Shdr *symtab = &headers[FIRST_TRANSLATED + TRANSLATION_SYMTAB];
	size_t table_field = emit_file_header(image, &module->file->header);

	for (int id = 0; id < TRANSLATION_SECTION_COUNT; id++) {
		const GString *contents = translation->sections[id];

		headers[FIRST_TRANSLATED + id] = (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
							       .sh_offset = image->len,
							       .sh_size = contents->len };
		emit_bytes(image, contents->str, contents->len);
		align(image);
	}
	symtab->sh_type = SHT_SYMTAB;
	symtab->sh_link = SYMBOL_NAMES;
	symtab->sh_entsize = sizeof(Elf64_Sym);
	headers[SYMBOL_NAMES] = headers[FIRST_TRANSLATED + TRANSLATION_STR];
	headers[SYMBOL_NAMES].sh_type = SHT_STRTAB;

	size_t start = image->len;

	for (int i = 0; i < COUNT; i++) {
		headers[i].sh_name = image->len - start;
		emit_bytes(image, names[i], strlen(names[i]) + 1);
	}
	headers[SECTION_NAMES].sh_type = SHT_STRTAB;
	headers[SECTION_NAMES].sh_offset = start;
	headers[SECTION_NAMES].sh_size = image->len - start;
	align(image);
	emit_patch(image, table_field, image->len);
	for (int i = 0; i < COUNT; i++)
		emit_section_header(image, &headers[i]);
}

struct elffile *companion_make(const struct moduledata *module, GError **error)
{
	g_auto(translation) translation = { 0 };

	if (!translation_make(&module->table, module->machine, &translation, error))
		return NULL;

	GString *image = g_string_new(NULL);

	write_image(image, module, &translation);

	size_t size = image->len;

	return elffile_from_memory(g_string_free(image, false), size, module->file->path, error);
}
