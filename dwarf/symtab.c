#include "dwarf/symtab.h"

#include "dwarf/bisect.h"
#include "dwarf/indexformat.h"
#include "dwarf/keysort.h"
#include "dwarf/region.h"

#include <wchar.h>

/* A few lookups are cheaper by a scan than by sorting 100,000 symbols first. */
#define ADDRESS_SCANS 2
#define NAME_SCANS 200
#define HASHED_BYTES 256
#define VERSION_HIDDEN 0x8000
#define MAX_VERSIONS 0x7fff

struct neighbours {
	const struct symbol *below; /* at the address or before it */
	const struct symbol *above;
};

struct symtab {
	GArray *symbols;
	GStringChunk *names;
	struct bytes file_names; /* the largest string table that names point into */
	wchar_t *hashes; /* of each symbol's name, in the type that wmemchr() searches */
	GArray *by_hash, *by_address; /* of struct keyed; the second has only functions */
	struct neighbours last_found;
	unsigned address_scans, name_scans;
};

struct namesakes {
	const struct symbol *first;
	unsigned count;
};

struct table {
	const struct elffile *file, *main;
	Elf_Data *symbols, *extended_sections, *versions;
	struct bytes names;
	GHashTable *version_names;
};

struct symtab *symtab_new(void)
{
	struct symtab *symtab = g_new0(struct symtab, 1);

	symtab->symbols = g_array_new(false, false, sizeof(struct symbol));
	symtab->names = g_string_chunk_new(4096);
	return symtab;
}

void symtab_free(struct symtab *symtab)
{
	if (!symtab)
		return;
	g_array_unref(symtab->symbols);
	g_string_chunk_free(symtab->names);
	g_free(symtab->hashes);
	g_clear_pointer(&symtab->by_hash, g_array_unref);
	g_clear_pointer(&symtab->by_address, g_array_unref);
	g_free(symtab);
}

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

static void read_version(struct symtab *symtab, const struct table *table, int number,
			 struct symbol *symbol)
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
	symbol->name = g_string_chunk_insert_len(symtab->names, symbol->name, at - symbol->name);
}

/* On ppc64 ELFv1 a function's symbol is a descriptor, whose first word is the code's address. */
static void follow_descriptor(const struct table *table, struct symbol *symbol)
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

static bool place(const struct table *table, const GElf_Sym *raw, const struct section *section,
		  struct symbol *symbol)
{
	unsigned type = GELF_ST_TYPE(raw->st_info);
	unsigned machine = table->file->header.e_machine;
	bool is_code = section->header.sh_flags & SHF_EXECINSTR;

	if (table->file->header.e_type == ET_REL)
		symbol->address += section->header.sh_addr;
	if (machine == EM_PPC64 && type != STT_OBJECT && strcmp(section->name, ".opd") == 0 &&
	    elffile_section(table->main, ".opd")) {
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
	if (machine == EM_ARM) {
		symbol->is_thumb = symbol->address & 1;
		symbol->address &= ~1ULL;
	} else if (machine == EM_PPC64) {
		symbol->local_entry = PPC64_LOCAL_ENTRY_OFFSET(raw->st_other);
	}
	return true;
}

static bool read_symbol(const struct table *table, int number, struct symbol *symbol)
{
	Elf32_Word section = 0;
	GElf_Sym raw;

	if (!gelf_getsymshndx(table->symbols, table->extended_sections, number, &raw, &section) ||
	    !raw.st_name || raw.st_name >= table->names.size)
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

void symtab_read(struct symtab *symtab, const struct elffile *file, const struct elffile *main,
		 unsigned table_type)
{
	const struct section *section = section_of_type(file, table_type);

	if (!section || section->header.sh_link >= file->section_count)
		return;

	g_autoptr(GHashTable) version_names = read_version_names(main);
	struct table table = {
		.file = file,
		.main = main,
		.symbols = elf_getdata(section->scn, NULL),
		.extended_sections = data_of_type(file, SHT_SYMTAB_SHNDX),
		.versions = table_type == SHT_DYNSYM ? data_of_type(file, SHT_GNU_versym) : NULL,
		.names = elffile_contents(&file->sections[section->header.sh_link]),
		.version_names = version_names,
	};
	bool is_versioned = section_of_type(main, SHT_GNU_versym);

	if (!table.symbols || !table.names.size || table.names.data[table.names.size - 1])
		return;

	size_t count = MIN(table.symbols->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT),
			   (size_t)INT_MAX);
	guint used = symtab->symbols->len;

	if (table.names.size > symtab->file_names.size)
		symtab->file_names = table.names;
	g_array_set_size(symtab->symbols, used + count);
	region_populate(symtab->symbols->data, (used + count) * sizeof(struct symbol));
	for (int i = 0; i < (int)count; i++) {
		struct symbol *symbol = &g_array_index(symtab->symbols, struct symbol, used);

		if (!read_symbol(&table, i, symbol))
			continue;
		if (is_versioned)
			read_version(symtab, &table, i, symbol);
		used++;
	}
	g_array_set_size(symtab->symbols, used);
}

void symtab_add(struct symtab *symtab, struct symbol symbol)
{
	symbol.name = g_string_chunk_insert(symtab->names, symbol.name);
	g_array_append_val(symtab->symbols, symbol);
}

const struct symbol *symtab_all(const struct symtab *symtab, size_t *count)
{
	*count = symtab->symbols->len;
	return (const void *)symtab->symbols->data;
}

/* A bit for each offset in `names` at which a string starts that contains `text`. */
static uint8_t *mark_containing(struct bytes names, const char *text)
{
	uint8_t *marks = g_malloc0(names.size / CHAR_BIT + 1);
	const size_t length = strlen(text);
	const uint8_t *found;

	for (size_t from = 0; from < names.size &&
			      (found = memmem(names.data + from, names.size - from, text, length));
	     from = found - names.data + 1) {
		/* Linkers let a name be the tail of another. */
		for (size_t at = found - names.data + 1; at-- > from && names.data[at];)
			marks[at / CHAR_BIT] |= 1 << at % CHAR_BIT;
	}
	return marks;
}

GPtrArray *symtab_containing(const struct symtab *symtab, const char *text)
{
	const struct bytes names = *text ? symtab->file_names : (struct bytes){ 0 };
	g_autofree uint8_t *marks = mark_containing(names, text);
	GPtrArray *found = g_ptr_array_new();
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);

	for (size_t i = 0; i < count; i++) {
		size_t at = (uintptr_t)all[i].name - (uintptr_t)names.data;

		if (at < names.size ? marks[at / CHAR_BIT] >> at % CHAR_BIT & 1
				    : strstr(all[i].name, text) != NULL)
			g_ptr_array_add(found, (struct symbol *)&all[i]);
	}
	return found;
}

static const struct keyed *keyed_at(const GArray *sorted, size_t position)
{
	return &g_array_index(sorted, struct keyed, position);
}

static size_t count_up_to(const GArray *sorted, uint64_t key)
{
	return key == UINT64_MAX ? sorted->len : bisect_array(sorted, struct keyed, key + 1);
}

static GArray *keyed_array(size_t count)
{
	return g_array_set_size(g_array_new(false, false, sizeof(struct keyed)), count);
}

static wchar_t hash_name(const char *name)
{
	/* Positive, so that there is a key below it. */
	return (wchar_t)(index_hash(name, strnlen(name, HASHED_BYTES)) & INT32_MAX) | 1;
}

static void prepare_names(struct symtab *symtab)
{
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);

	if (!symtab->hashes) {
		symtab->hashes = g_new(wchar_t, count + 1);
		for (size_t i = 0; i < count; i++) {
			symtab_prefetch_name(all, count, i);
			symtab->hashes[i] = hash_name(all[i].name);
		}
	} else if (!symtab->by_hash && symtab->name_scans++ == NAME_SCANS) {
		symtab->by_hash = keyed_array(count);
		for (size_t i = 0; i < count; i++)
			g_array_index(symtab->by_hash, struct keyed, i) =
				(struct keyed){ symtab->hashes[i], &all[i] };
		keysort_numbers((void *)symtab->by_hash->data, count);
	}
}

static void count_namesake(struct namesakes *namesakes, const struct symbol *symbol,
			   const char *name)
{
	if (symbol->kind == SYMBOL_IMPORTED || strcmp(symbol->name, name) != 0)
		return;
	if (!namesakes->first || namesakes->first->address != symbol->address)
		namesakes->count++;
	if (!namesakes->first)
		namesakes->first = symbol;
}

const struct symbol *symtab_named(struct symtab *symtab, const char *name, unsigned *count)
{
	const wchar_t hash = hash_name(name);
	struct namesakes found = { 0 };
	size_t total;
	const struct symbol *all = symtab_all(symtab, &total);

	prepare_names(symtab);
	if (symtab->by_hash) {
		for (size_t i = count_up_to(symtab->by_hash, hash - 1);
		     i < total && keyed_at(symtab->by_hash, i)->key == (uint64_t)hash; i++)
			count_namesake(&found, keyed_at(symtab->by_hash, i)->item, name);
	} else {
		const wchar_t *end = symtab->hashes + total;

		for (const wchar_t *at = symtab->hashes; (at = wmemchr(at, hash, end - at)); at++)
			count_namesake(&found, &all[at - symtab->hashes], name);
	}
	if (count)
		*count = found.count;
	return found.first;
}

static bool is_function(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC;
}

/* Of several names for one address, the one that people know comes last. */
static int compare_symbols(const struct symbol *a, const struct symbol *b)
{
	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (!a->size != !b->size)
		return a->size ? 1 : -1;
	if (a->kind != b->kind)
		return a->kind == SYMBOL_FUNCTION ? 1 : -1;
	if (a->is_global != b->is_global)
		return a->is_global ? 1 : -1;
	return (int)strspn(b->name, "_") - (int)strspn(a->name, "_") ?: (a < b) - (a > b);
}

/* Keeps one function for each address. */
static GArray *sort_functions(const struct symbol *all, size_t count)
{
	GArray *sorted = keyed_array(count);
	struct keyed *list = (void *)sorted->data;
	size_t functions = 0, kept = 0;

	for (size_t i = 0; i < count; i++)
		if (is_function(&all[i]))
			list[functions++] = (struct keyed){ all[i].address, &all[i] };
	keysort_numbers(list, functions);
	for (size_t i = 0; i < functions; i++) {
		if (!kept || list[kept - 1].key != list[i].key)
			list[kept++] = list[i];
		else if (compare_symbols(list[kept - 1].item, list[i].item) < 0)
			list[kept - 1] = list[i];
	}
	return g_array_set_size(sorted, kept);
}

static struct neighbours search_neighbours(const GArray *sorted, uint64_t address)
{
	size_t after = count_up_to(sorted, address);

	return (struct neighbours){ after ? keyed_at(sorted, after - 1)->item : NULL,
				    after < sorted->len ? keyed_at(sorted, after)->item : NULL };
}

static bool lies_between(struct neighbours pair, uint64_t address)
{
	return pair.below && pair.above && pair.below->address <= address &&
	       address < pair.above->address;
}

static struct neighbours find_neighbours(struct symtab *symtab, uint64_t address)
{
	struct neighbours found = { 0 };
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);

	if (lies_between(symtab->last_found, address))
		return symtab->last_found;
	if (!symtab->by_address && symtab->address_scans++ == ADDRESS_SCANS)
		symtab->by_address = sort_functions(all, count);
	if (symtab->by_address)
		return search_neighbours(symtab->by_address, address);
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &all[i];

		if (!is_function(symbol))
			continue;
		if (symbol->address > address) {
			if (!found.above || symbol->address < found.above->address)
				found.above = symbol;
		} else if (!found.below || (symbol->address >= found.below->address &&
					    compare_symbols(found.below, symbol) < 0)) {
			found.below = symbol;
		}
	}
	symtab->last_found = found;
	return found;
}

const struct symbol *symtab_function_at(struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbol = find_neighbours(symtab, address).below;

	return symbol && (!symbol->size || address - symbol->address < symbol->size) ? symbol
										     : NULL;
}

const struct symbol *symtab_data_at(const struct symtab *symtab, uint64_t address)
{
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);
	const struct symbol *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (all[i].kind == SYMBOL_DATA && address - all[i].address < all[i].size &&
		    (!found || (all[i].is_global && !found->is_global)))
			found = &all[i];
	return found;
}

uint64_t symtab_end_of(struct symtab *symtab, const struct symbol *symbol)
{
	if (symbol->size)
		return symbol->address + symbol->size;

	const struct symbol *next = find_neighbours(symtab, symbol->address).above;

	return next ? next->address : 0;
}
