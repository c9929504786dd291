#include "dwarf/elf/elfsymbols.h"

#include "dwarf/arch/processors.h"

#define VERSION_HIDDEN 0x8000
#define MAX_VERSIONS 0x7fff

static const struct section *section_of_type(const struct elffile *file, unsigned type)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type == type)
			return &file->sections[i];
	return NULL;
}

static Elf_Data *data_of_type(const struct elffile *file, unsigned type)
{
	const struct section *section = section_of_type(file, type);

	return section ? elf_getdata(section->scn, NULL) : NULL;
}

static GHashTable *read_version_names(const struct elffile *file)
{
	const struct section *section = section_of_type(file, SHT_GNU_verdef);
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GHashTable *names = g_hash_table_new(NULL, NULL);
	GElf_Verdef version;
	GElf_Verdaux name;
	unsigned offset = 0;

	for (unsigned i = 0;
	     section && i < MAX_VERSIONS && gelf_getverdef(data, (int)offset, &version); i++) {
		if (!(version.vd_flags & VER_FLG_BASE) && version.vd_aux % 4 == 0 &&
		    gelf_getverdaux(data, (int)(offset + version.vd_aux), &name))
			g_hash_table_insert(
				names, GUINT_TO_POINTER(version.vd_ndx),
				elf_strptr(file->elf, section->header.sh_link, name.vda_name));
		if (!version.vd_next || version.vd_next % 4)
			break;
		offset += version.vd_next;
	}
	return names;
}

static void read_version(const struct elfsymbols *table, int number, struct symbol *symbol)
{
	GElf_Versym version;

	if (table->versions && gelf_getversym(table->versions, number, &version)) {
		symbol->version = g_hash_table_lookup(table->version_names,
						      GUINT_TO_POINTER(version & ~VERSION_HIDDEN));
		symbol->is_old_version = symbol->version && (version & VERSION_HIDDEN);
		return;
	}

	const char *at = strchr(symbol->name, '@');

	if (!at)
		return;
	symbol->is_old_version = at[1] != '@';
	symbol->version = at + (at[1] == '@' ? 2 : 1);
	symbol->name = g_string_chunk_insert_len(table->copies, symbol->name, at - symbol->name);
}

/* On ppc64 ELFv1 a function's symbol is a descriptor, whose first word is the code's address. */
static void follow_descriptor(const struct elfsymbols *table, struct symbol *symbol)
{
	const struct section *opd = elffile_section(table->main, ".opd");
	struct bytes bytes = elffile_contents(opd);
	uint64_t offset = symbol->address - opd->header.sh_addr;
	uint64_t code = 0;

	if (bytes.size >= sizeof(code) && offset <= bytes.size - sizeof(code))
		memcpy(&code, bytes.data + offset, sizeof(code));
	symbol->address = GUINT64_FROM_BE(code);
	/* Old toolchains give the descriptor's size. */
	if (symbol->size == 3 * sizeof(code))
		symbol->size = 0;
}

static bool place(const struct elfsymbols *table, const GElf_Sym *raw,
		  const struct section *section, struct symbol *symbol)
{
	unsigned type = GELF_ST_TYPE(raw->st_info);
	const struct machine *machine = table->machine;
	bool is_code = section->header.sh_flags & SHF_EXECINSTR;

	if (table->file->header.e_type == ET_REL)
		symbol->address += section->header.sh_addr;
	if (machine->has_function_descriptors && type != STT_OBJECT &&
	    strcmp(section->name, ".opd") == 0 && elffile_section(table->main, ".opd")) {
		follow_descriptor(table, symbol);
		is_code = symbol->address;
	}
	if (type == STT_OBJECT || (type == STT_NOTYPE && !is_code)) {
		symbol->kind = SYMBOL_DATA;
		return section->header.sh_flags & SHF_ALLOC;
	}
	/* Untyped local labels mark places inside functions, or a change of instruction set. */
	if (!is_code || (type == STT_NOTYPE && !symbol->is_global))
		return false;
	symbol->kind = type == STT_GNU_IFUNC ? SYMBOL_IFUNC : SYMBOL_FUNCTION;
	if (machine->has_thumb_bit) {
		symbol->is_thumb = symbol->address & 1;
		symbol->address &= ~1ULL;
	} else if (machine->local_entry) {
		symbol->local_entry = machine->local_entry(raw->st_other);
	}
	return true;
}

static bool read_symbol(const struct elfsymbols *table, int number, struct symbol *symbol)
{
	Elf32_Word section = 0;
	GElf_Sym raw;

	if (table->plain)
		raw = table->plain[number];
	else if (!gelf_getsymshndx(table->symbols, table->extended_sections, number, &raw,
				   &section))
		return false;
	if (!raw.st_name || raw.st_name >= table->names.size)
		return false;

	unsigned type = GELF_ST_TYPE(raw.st_info);

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE)
		return false;
	*symbol = (struct symbol){ .name = (const char *)table->names.data + raw.st_name,
				   .address = raw.st_value,
				   .size = MIN(raw.st_size, UINT32_MAX),
				   .kind = SYMBOL_IMPORTED,
				   .is_global = GELF_ST_BIND(raw.st_info) != STB_LOCAL };
	if (raw.st_shndx == SHN_UNDEF)
		return true;
	if (raw.st_shndx != SHN_XINDEX)
		section = raw.st_shndx < SHN_LORESERVE ? raw.st_shndx : UINT32_MAX;
	return section < table->file->section_count &&
	       place(table, &raw, &table->file->sections[section], symbol);
}

static const Elf64_Sym *plain_symbols(const struct elfsymbols *table)
{
	const GElf_Ehdr *header = &table->file->header;

	return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_type != ET_REL &&
			       !table->machine->has_function_descriptors &&
			       !table->machine->has_thumb_bit && !table->extended_sections &&
			       table->symbols->d_type == ELF_T_SYM &&
			       (uintptr_t)table->symbols->d_buf % _Alignof(Elf64_Sym) == 0
		       ? table->symbols->d_buf
		       : NULL;
}

bool elfsymbols_open(struct elfsymbols *table, const struct elffile *file,
		     const struct elffile *main, unsigned type, GStringChunk *copies)
{
	const struct section *section = section_of_type(file, type);

	if (!section || section->header.sh_link >= file->section_count)
		return false;
	*table = (struct elfsymbols){
		.file = file,
		.main = main,
		.machine = processors_of_file(&file->header, file->path, NULL),
		.symbols = elf_getdata(section->scn, NULL),
		.extended_sections = data_of_type(file, SHT_SYMTAB_SHNDX),
		.versions = type == SHT_DYNSYM ? data_of_type(file, SHT_GNU_versym) : NULL,
		.names = elffile_contents(&file->sections[section->header.sh_link]),
		.copies = copies,
	};
	if (!table->machine || !table->symbols || !table->names.size ||
	    table->names.data[table->names.size - 1])
		return false;
	table->count = MIN(table->symbols->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT),
			   (size_t)INT_MAX);
	table->plain = plain_symbols(table);
	if (section_of_type(main, SHT_GNU_versym))
		table->version_names = read_version_names(main);
	return true;
}

void elfsymbols_close(struct elfsymbols *table)
{
	g_clear_pointer(&table->version_names, g_hash_table_unref);
	*table = (struct elfsymbols){ 0 };
}

void elfsymbols_read(const struct elfsymbols *table, size_t number, struct symbol *symbol)
{
	if (!read_symbol(table, (int)number, symbol))
		*symbol = (struct symbol){ .name = "", .kind = SYMBOL_OTHER };
	else if (table->version_names)
		read_version(table, (int)number, symbol);
}
