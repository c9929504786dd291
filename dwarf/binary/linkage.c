#include "dwarf/binary/linkage.h"

#include "dwarf/base/bisect.h"
#include "dwarf/elf/rooted.h"

#include <string.h>
#include <sys/utsname.h>

#define MAX_NEEDED 1024

struct relocation {
	uint64_t address;
	const char *name; /* NULL for a slot that points into the file itself */
	uint64_t definition; /* 0 when it is in another file */
	bool is_slot; /* in the GOT, so it keeps the symbol's address for good */
	unsigned tls_type; /* if it is for thread-local storage, and so holds no address; else 0 */
	bool is_defined;
	uint64_t resolver; /* of the file's own IFUNC that the slot is for; else 0 */
};

/* A large program has 100,000 relocations, and runs of them are in one section. */
struct holder {
	const struct section *section; /* may be NULL */
	bool is_got;
};

static bool is_in_got(const struct elffile *file, uint64_t address, struct holder *last)
{
	if (!last->section ||
	    address - last->section->header.sh_addr >= last->section->header.sh_size) {
		last->section =
			file->header.e_type == ET_REL ? NULL : elffile_section_at(file, address);
		last->is_got = last->section && g_str_has_prefix(last->section->name, ".got");
	}
	return last->is_got;
}

static bool read_relocation(const struct machine *machine, const struct elffile *file,
			    const struct section *section, int number, struct holder *holder,
			    GArray *relocations)
{
	const struct section *symbols = &file->sections[section->header.sh_link];
	Elf_Data *data = elf_getdata(section->scn, NULL);
	GElf_Rela with_addend = { 0 };
	GElf_Rel raw;
	GElf_Sym symbol;

	if (section->header.sh_type == SHT_RELA && gelf_getrela(data, number, &with_addend))
		raw = (GElf_Rel){ with_addend.r_offset, with_addend.r_info };
	else if (section->header.sh_type == SHT_RELA || !gelf_getrel(data, number, &raw))
		return false;

	bool is_slot = is_in_got(file, raw.r_offset, holder);
	unsigned type = GELF_R_TYPE(raw.r_info);
	bool is_tls =
		is_slot && type && section->header.sh_type == SHT_RELA &&
		(type == machine->tls.offset_relocation || type == machine->tls.module_relocation ||
		 type == machine->tls.descriptor_relocation);

	if (is_tls && !GELF_R_SYM(raw.r_info))
		g_array_append_vals(relocations,
				    &((struct relocation){ .address = raw.r_offset,
							   .definition = with_addend.r_addend,
							   .tls_type = type }),
				    1);

	if (!GELF_R_SYM(raw.r_info) && is_slot && section->header.sh_type == SHT_RELA &&
	    machine->relative_relocation && GELF_R_TYPE(raw.r_info) == machine->relative_relocation)
		g_array_append_vals(relocations,
				    &((struct relocation){ .address = raw.r_offset,
							   .definition = with_addend.r_addend }),
				    1);
	if (is_slot && type && type == machine->ifunc_relocation)
		g_array_append_vals(
			relocations,
			&((struct relocation){ raw.r_offset, .resolver = with_addend.r_addend }),
			1);
	if (!GELF_R_SYM(raw.r_info) ||
	    !gelf_getsym(elf_getdata(symbols->scn, NULL), (int)GELF_R_SYM(raw.r_info), &symbol))
		return true;

	struct relocation relocation = {
		.address = raw.r_offset,
		.name = elf_strptr(file->elf, symbols->header.sh_link, symbol.st_name),
		.definition = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
	};

	relocation.is_slot = is_slot && GELF_ST_TYPE(symbol.st_info) != STT_TLS;
	relocation.tls_type = is_tls && !with_addend.r_addend ? type : 0;
	relocation.is_defined = symbol.st_shndx != SHN_UNDEF;
	if (file->header.e_type == ET_REL)
		relocation.address += file->sections[section->header.sh_info].header.sh_addr;
	if (relocation.name && *relocation.name)
		g_array_append_val(relocations, relocation);
	return true;
}

static void *read_relocations(struct binary *binary)
{
	const struct elffile *file = binary_layout(binary);
	GArray *relocations = g_array_new(false, false, sizeof(struct relocation));
	struct holder holder = { 0 };

	for (size_t i = 0; file && binary->kind != BINARY_KERNEL && i < file->section_count; i++) {
		const struct section *section = &file->sections[i];
		const GElf_Shdr *header = &section->header;

		if ((header->sh_type != SHT_RELA && header->sh_type != SHT_REL) ||
		    header->sh_link >= file->section_count ||
		    header->sh_info >= file->section_count ||
		    !(binary->kind == BINARY_MODULE
			      ? file->sections[header->sh_info].header.sh_flags & SHF_EXECINSTR
			      : header->sh_flags & SHF_ALLOC))
			continue;
		for (int number = 0;
		     read_relocation(binary->machine, file, section, number, &holder, relocations);
		     number++)
			continue;
	}
	g_array_sort(relocations, bisect_compare);
	return relocations;
}

static const struct relocation *relocations_of(struct binary *binary, guint *count)
{
	GArray *all = binary_part(binary, read_relocations, (GDestroyNotify)g_array_unref);

	*count = all->len;
	return (const void *)all->data;
}

uint64_t linkage_slot_of(struct binary *binary, const char *symbol)
{
	guint count;
	const struct relocation *all = relocations_of(binary, &count);

	for (guint i = 0; i < count; i++)
		if (all[i].is_slot && strcmp(all[i].name, symbol) == 0)
			return all[i].address;
	return 0;
}

uint64_t linkage_slot_for_address(struct binary *binary, uint64_t address)
{
	guint count;
	const struct relocation *all = relocations_of(binary, &count);

	for (guint i = 0; i < count; i++)
		if (all[i].is_slot && all[i].definition == address)
			return all[i].address;
	return 0;
}

static void *list_tls_slots(struct binary *binary)
{
	guint count;
	const struct relocation *all = relocations_of(binary, &count);
	GArray *slots = g_array_new(false, false, sizeof(struct tls_slot));

	for (guint i = 0; i < count; i++) {
		struct tls_slot slot = { all[i].address, all[i].tls_type, all[i].name,
					 all[i].is_defined, all[i].definition };

		if (slot.type)
			g_array_append_val(slots, slot);
	}
	return slots;
}

const GArray *linkage_tls_slots(struct binary *binary)
{
	return binary_part(binary, list_tls_slots, (GDestroyNotify)g_array_unref);
}

static struct relocation relocation_within(struct binary *binary, uint64_t start, uint64_t size)
{
	guint count;
	const struct relocation *all = relocations_of(binary, &count);
	size_t first = bisect(all, count, sizeof(*all), start);

	return first < count && all[first].address - start < size ? all[first]
								  : (struct relocation){ 0 };
}

uint64_t linkage_target(struct binary *binary, const struct insn *insn)
{
	if (insn->target || !insn->reference || binary->kind != BINARY_USER)
		return insn->target;

	struct relocation slot = relocation_within(binary, insn->reference, 1);

	return slot.name || slot.tls_type ? 0 : slot.definition;
}

const char *linkage_symbol_in(struct binary *binary, uint64_t slot)
{
	return relocation_within(binary, slot, 1).name;
}

uint64_t linkage_slot_used(struct binary *binary, const struct insn *insn)
{
	if (binary->kind != BINARY_USER || !binary->machine->plt_slot)
		return 0;

	const struct section *section =
		elffile_section_at(binary->file, insn->target ?: insn->reference);

	if (section && insn->target && g_str_has_prefix(section->name, ".plt"))
		return binary->machine->plt_slot(binary_bytes_at(binary, insn->target),
						 insn->target);
	return section && !insn->target && g_str_has_prefix(section->name, ".got") ? insn->reference
										   : 0;
}

bool linkage_leads_to(struct binary *binary, const struct insn *insn, const char *function)
{
	uint64_t slot = linkage_slot_used(binary, insn);
	struct relocation found =
		slot ? relocation_within(binary, slot, 1) : (struct relocation){ 0 };
	const struct symbol *own =
		found.resolver ? symtab_named(binary_symtab(binary), function, NULL) : NULL;

	return own ? own->address == found.resolver : g_strcmp0(found.name, function) == 0;
}

const char *linkage_callee(struct binary *binary, const struct insn *insn)
{
	if (binary->kind == BINARY_MODULE)
		return relocation_within(binary, insn->address, insn->size).name;

	uint64_t slot = linkage_slot_used(binary, insn);

	return slot ? linkage_symbol_in(binary, slot) : NULL;
}

uint64_t linkage_likely_target(struct binary *binary, const struct insn *insn)
{
	const char *name = linkage_callee(binary, insn);
	const struct symbol *own = name ? symtab_named(binary_symtab(binary), name, NULL) : NULL;

	if (own && own->kind == SYMBOL_FUNCTION && own->is_global)
		return own->address;
	return linkage_target(binary, insn);
}

bool linkage_is_stub(struct binary *binary, uint64_t address)
{
	const struct section *section = elffile_section_at(binary->file, address);

	return section && insn_is_listed(section->name, ".plt* .iplt");
}

static GStrv system_folders(void)
{
	struct utsname system;

	uname(&system);

	g_autofree char *list = g_strdup_printf(
		"/lib/%s-linux-gnu:/usr/lib/%s-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib:"
		"/usr/local/lib",
		system.machine, system.machine);

	return g_strsplit(list, ":", -1);
}

/* `libc` is libc.so.6: a plain libc.so is for the linker, and often a script. */
static char *library_in(const char *root, const char *folder, const char *name)
{
	g_autofree char *outside = g_build_filename(root ?: "/", folder, NULL);
	g_autofree char *prefix = g_strconcat(name, strstr(name, ".so") ? "" : ".so", NULL);
	g_autoptr(GDir) entries = g_dir_open(outside, 0, NULL);
	char *best = NULL;

	for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(entry, prefix) || !strchr(".", entry[strlen(prefix)]))
			continue;

		g_autofree char *path = g_build_filename(folder, entry, NULL);
		int fd = rooted_open(root, path, NULL);
		g_autoptr(elffile) file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);

		if (file && (!best || strverscmp(path, best) > 0)) {
			g_free(best);
			best = g_steal_pointer(&path);
		}
	}
	return best;
}

char *linkage_find_library(const char *root, const char *name)
{
	g_auto(GStrv) folders = system_folders();
	char *path = NULL;

	for (char **folder = folders; !path && *folder; folder++)
		path = library_in(root, *folder, name);
	return path;
}

static GPtrArray *dynamic_strings(const struct elffile *file, int64_t tag, int64_t other_tag)
{
	const struct section *section = elffile_section(file, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GPtrArray *strings = g_ptr_array_new();
	GElf_Dyn entry;

	for (int i = 0; section && i < MAX_NEEDED && gelf_getdyn(data, i, &entry); i++) {
		char *text =
			entry.d_tag == tag || entry.d_tag == other_tag
				? elf_strptr(file->elf, section->header.sh_link, entry.d_un.d_val)
				: NULL;

		if (text)
			g_ptr_array_add(strings, text);
	}
	return strings;
}

bool linkage_needs(const struct binary *binary, const char *prefix)
{
	g_autoptr(GPtrArray) needed = dynamic_strings(binary->file, DT_NEEDED, DT_NEEDED);

	for (guint i = 0; i < needed->len; i++)
		if (g_str_has_prefix(needed->pdata[i], prefix))
			return true;
	return false;
}

/* libc has an interpreter too. Linkers give only a program the entry that a debugger looks for. */
bool linkage_is_program(const struct binary *binary)
{
	const struct section *section = elffile_section(binary->file, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_DEBUG ||
		    (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
			return true;
	return binary->file->header.e_type == ET_EXEC;
}

static char *find_needed(const struct binary *binary, const char *name)
{
	g_autoptr(GPtrArray) run_paths = dynamic_strings(binary->file, DT_RUNPATH, DT_RPATH);
	g_autofree char *origin = g_path_get_dirname(binary->location);
	g_autoptr(GString) list = g_string_new(run_paths->len ? run_paths->pdata[0] : "");
	char *path = NULL;

	g_string_replace(list, "$ORIGIN", origin, 0);

	g_auto(GStrv) folders = g_strsplit(list->str, ":", -1);

	for (char **folder = folders; !path && *folder; folder++)
		path = library_in(binary->search.root, *folder, name);
	return path ?: linkage_find_library(binary->search.root, name);
}

GPtrArray *linkage_open_needed(struct binary *binary)
{
	g_autoptr(GPtrArray) needed = dynamic_strings(binary->file, DT_NEEDED, DT_NEEDED);
	GPtrArray *files = g_ptr_array_new_with_free_func((GDestroyNotify)elffile_free);

	for (guint i = 0; i < needed->len; i++) {
		g_autofree char *path = find_needed(binary, needed->pdata[i]);
		int fd = path ? rooted_open(binary->search.root, path, NULL) : -1;
		struct elffile *file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);

		if (file)
			g_ptr_array_add(files, file);
	}
	return files;
}

/* What another program or library will do is not known. */
static bool names_forking(struct symtab *symtab, bool only_imports)
{
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);

	for (size_t i = 0; i < count; i++)
		if ((!only_imports || all[i].kind == SYMBOL_IMPORTED) &&
		    insn_is_listed(
			    all[i].name,
			    "fork vfork _Fork clone daemon forkpty system popen wordexp posix_spawn* "
			    "pidfd_spawn* execl* execv* fexecve dlopen dlmopen syscall.forkExec*"))
			return true;
	return !count;
}

bool linkage_may_fork(struct binary *binary)
{
	g_autoptr(GPtrArray) libraries = linkage_open_needed(binary);
	bool may_fork = names_forking(binary_symtab(binary), false);

	for (guint i = 0; !may_fork && i < libraries->len; i++) {
		struct symtab *symtab = symtab_new();

		symtab_read(symtab, libraries->pdata[i], libraries->pdata[i], SHT_DYNSYM);
		may_fork = names_forking(symtab, true);
		symtab_free(symtab);
	}
	return may_fork;
}

static bool defines(const char *root, const char *path, const char *symbol)
{
	int fd = rooted_open(root, path, NULL);
	g_autoptr(elffile) file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);

	if (!file)
		return false;

	struct symtab *symtab = symtab_new();

	symtab_read(symtab, file, file, SHT_DYNSYM);

	bool found = symtab_named(symtab, symbol, NULL);

	symtab_free(symtab);
	return found;
}

char *linkage_provider(struct binary *binary, const char *symbol)
{
	g_autoptr(GPtrArray) needed = dynamic_strings(binary->file, DT_NEEDED, DT_NEEDED);

	for (guint i = 0; i < needed->len; i++) {
		g_autofree char *path = find_needed(binary, needed->pdata[i]);

		if (path && defines(binary->search.root, path, symbol))
			return g_steal_pointer(&path);
	}
	return NULL;
}
