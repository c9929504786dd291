/*
 * A program's own block is at a fixed distance from the thread pointer. Where a library's is, only
 * the dynamic linker knows, and it tells the library's code through a GOT slot, which a probe can
 * read too ("ELF Handling For Thread-Local Storage", chapter 4):
 *
 *     initial-exec      the slot holds the variable's distance from the thread pointer
 *     general-dynamic   it holds the library's number in the thread's table of blocks, the DTV
 *     descriptors       the word after it holds that distance, if the library was loaded at start
 *
 * A block that the thread has not yet been given comes out as a failed read.
 */
#include "dwarf/vars/tls.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/elf/rooted.h"

#include <string.h>

/* No program is loaded this low, so a descriptor that holds less holds a distance, not a pointer.
 */
#define MAX_DISTANCE 0x400000U
#define DTV_ENTRY_WORDS 2
#define BUILD_ID_IN_NOTE 16

/* A binary, and how far from its link-time addresses it is in the process. */
struct module {
	struct binary *binary;
	const struct value *bias; /* NULL for the binary that is probed */
};

static struct value *word_at(const struct module *module, uint64_t address)
{
	return value_load(module->bias ? value_add(value_ref(module->bias), (int64_t)address)
				       : value_address(address),
			  module->binary->machine->word_size);
}

static struct value *from_thread_pointer(struct value *distance)
{
	return value_operate(OP_ADD, value_context(CONTEXT_THREAD_POINTER), distance);
}

static bool find_segment(const struct binary *binary, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(binary->file->elf, i, segment); i++)
		if (segment->p_type == PT_TLS)
			return true;
	return false;
}

/* gcc 12 writes the variable's address in the block's image, where DWARF asks for its offset. */
struct value *tls_offset_from_table(struct binary *binary, uint64_t number)
{
	GElf_Phdr segment;

	if (!find_segment(binary, &segment) || number - segment.p_vaddr >= segment.p_memsz)
		return value_constant(number);
	return number >= segment.p_memsz
		       ? value_constant(number - segment.p_vaddr)
		       : value_unavailable(
				 "is thread-local, and its split DWARF could mean two places");
}

/* The block is as far from being aligned as its image in the file is. */
static struct value *block_of_program(const struct machine *machine, const GElf_Phdr *segment)
{
	uint64_t mask = MAX(segment->p_align, 1) - 1;

	return from_thread_pointer(value_constant(
		machine->tls.is_below
			? -segment->p_memsz - ((-segment->p_vaddr - segment->p_memsz) & mask)
			: machine->tls.reserved +
				  ((segment->p_vaddr - machine->tls.reserved) & mask)));
}

/* glibc keeps the length of a DTV in the entry before its first: dtv_t in dl-dtv.h. */
static struct value *block_by_number(const struct module *module, uint64_t slot)
{
	const struct machine *machine = module->binary->machine;
	int64_t entry = (int64_t)DTV_ENTRY_WORDS * machine->word_size;

	if (!linkage_needs(module->binary, "libc.so.6") &&
	    !linkage_needs(module->binary, "ld-linux"))
		return value_unavailable(
			"is thread-local in a library, which probe follows only under glibc");

	g_autoptr(value) table = value_load(
		from_thread_pointer(value_constant(machine->tls.dtv_offset)), machine->word_size);
	struct value *length = value_load(value_add(value_ref(table), -entry), machine->word_size);
	struct value *number =
		value_operate(OP_WITHIN, word_at(module, slot), value_add(length, 1));

	return value_load(value_operate(OP_ADD, value_ref(table),
					value_operate(OP_MULTIPLY, number, value_constant(entry))),
			  machine->word_size);
}

/* Of the variable that the slot is for. One for a whole block is for its start. */
static struct value *through_slot(const struct module *module, const struct tls_slot *slot)
{
	const struct machine *machine = module->binary->machine;
	uint64_t second = slot->address + machine->word_size;

	if (slot->type == machine->tls.offset_relocation)
		return from_thread_pointer(word_at(module, slot->address));
	if (slot->type == machine->tls.module_relocation)
		return value_operate(OP_ADD, block_by_number(module, slot->address),
				     slot->name ? word_at(module, second) : value_constant(0));

	int64_t shift = machine->tls.is_below ? MAX_DISTANCE : 0;

	return from_thread_pointer(
		value_add(value_operate(OP_WITHIN, value_add(word_at(module, second), shift),
					value_constant(MAX_DISTANCE)),
			  -shift));
}

static bool is_better(const struct machine *machine, const struct tls_slot *slot,
		      const struct tls_slot *best)
{
	/* Another file may define a symbol of the same name, and then that is the one in use. */
	if (!best || !slot->name != !best->name)
		return !best || slot->name;
	return slot->type == machine->tls.offset_relocation;
}

static struct value *in_module(const struct module *module, uint64_t offset)
{
	const struct machine *machine = module->binary->machine;
	const struct tls_slot *best = NULL;
	GElf_Phdr segment;

	if (!machine->tls.task_member || module->binary->kind != BINARY_USER)
		return value_unavailable(
			"is thread-local, which probe cannot follow on this processor");
	if (!find_segment(module->binary, &segment) || offset >= segment.p_memsz)
		return value_unavailable("is thread-local, but not where the debug info says");
	if (linkage_is_program(module->binary))
		return value_add(block_of_program(machine, &segment), (int64_t)offset);

	const GArray *slots = linkage_tls_slots(module->binary);

	for (guint i = 0; i < slots->len; i++) {
		const struct tls_slot *slot = &g_array_index(slots, struct tls_slot, i);

		if ((!slot->name || (slot->is_defined && slot->offset == offset)) &&
		    is_better(machine, slot, best))
			best = slot;
	}
	return best ? value_add(through_slot(module, best), (int64_t)(offset - best->offset))
		    : value_unavailable("is thread-local, and its library never asks where it is");
}

struct value *tls_address(struct binary *binary, uint64_t offset)
{
	return in_module(&(struct module){ binary, NULL }, offset);
}

static bool find_symbol(const struct elffile *file, const char *name, uint64_t *offset)
{
	for (size_t i = 0; file && i < file->section_count; i++) {
		const struct section *table = &file->sections[i];
		Elf_Data *data =
			table->header.sh_type == SHT_DYNSYM || table->header.sh_type == SHT_SYMTAB
				? elf_getdata(table->scn, NULL)
				: NULL;
		GElf_Sym symbol;

		for (int number = 0; data && gelf_getsym(data, number, &symbol); number++) {
			*offset = symbol.st_value;
			if (GELF_ST_TYPE(symbol.st_info) == STT_TLS &&
			    symbol.st_shndx != SHN_UNDEF &&
			    (GELF_ST_BIND(symbol.st_info) != STB_LOCAL ||
			     insn_is_listed(name, "errno runtime.*")) &&
			    g_strcmp0(elf_strptr(file->elf, table->header.sh_link, symbol.st_name),
				      name) == 0)
				return true;
		}
	}
	return false;
}

bool tls_is_in(const struct binary *binary)
{
	return binary->kind == BINARY_USER &&
	       (elffile_section(binary->file, ".tbss") || elffile_section(binary->file, ".tdata"));
}

struct value *tls_address_of_symbol(struct binary *binary, const char *name)
{
	const GArray *slots = binary->kind == BINARY_USER ? linkage_tls_slots(binary) : NULL;
	uint64_t offset;

	for (guint i = 0; slots && i < slots->len; i++)
		if (g_strcmp0(g_array_index(slots, struct tls_slot, i).name, name) == 0)
			return through_slot(&(struct module){ binary, NULL },
					    &g_array_index(slots, struct tls_slot, i));
	return tls_is_in(binary) && find_symbol(binary->file, name, &offset)
		       ? tls_address(binary, offset)
		       : NULL;
}

/*
 * Local symbols follow an STT_FILE symbol that names their source. GNU ld lists the globals that it
 * has hidden after one with no name; lld leaves them with their source, and keeps their visibility.
 */
struct value *tls_address_of_local(struct binary *binary, const char *name, uint64_t size,
				   const char *source, bool is_external)
{
	const struct elffile *file =
		elffile_section(binary->file, ".symtab") ? binary->file : binary->debug;
	const struct section *table = file ? elffile_section(file, ".symtab") : NULL;
	Elf_Data *data = table ? elf_getdata(table->scn, NULL) : NULL;
	g_autofree char *own = g_path_get_basename(source);
	unsigned namesakes = 0, found = 0;
	bool is_own = false, is_linkers = false, is_by_source = false;
	uint64_t offset = 0;
	GElf_Sym symbol;

	for (int i = 0;
	     data && gelf_getsym(data, i, &symbol) && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
	     i++) {
		const char *text =
			elf_strptr(file->elf, table->header.sh_link, symbol.st_name) ?: "";
		bool is_hidden = is_external &&
				 (is_linkers || GELF_ST_VISIBILITY(symbol.st_other) != STV_DEFAULT);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) {
			is_linkers = !*text;
			is_own = g_str_equal(text, own);
			namesakes += is_own;
		} else if (GELF_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_size == size &&
			   (is_own || is_hidden) && g_str_equal(text, name)) {
			found++;
			offset = symbol.st_value;
			is_by_source = !is_hidden;
		}
	}
	return found == 1 && (!is_by_source || namesakes == 1) ? tls_address(binary, offset) : NULL;
}

static void *open_libc(struct binary *binary)
{
	g_autofree char *path = linkage_provider(binary, "__errno_location");
	int fd = path ? rooted_open(binary->search.root, path, NULL) : -1;
	struct elffile *file = fd < 0 ? NULL : elffile_adopt(fd, path, NULL);

	return file ? binary_new(BINARY_USER, file, path, &binary->search, NULL) : NULL;
}

/*
 * Every program and library has a slot for one of these, which is filled before it runs. The
 * process may have another build of libc than the file here, so the result fails unless the
 * build-id is there.
 */
static struct value *bias_of(struct binary *binary, struct binary *libc)
{
	const char *name = linkage_is_program(binary) ? "__libc_start_main" : "__cxa_finalize";
	uint64_t slot = linkage_slot_of(binary, name);
	const struct symbol *symbol = symtab_named(binary_symtab(libc), name, NULL);
	const struct section *note = elffile_section(libc->file, ".note.gnu.build-id");
	struct bytes bytes = elffile_contents(note);
	unsigned size = binary->machine->word_size;

	if (!slot || !symbol || bytes.size < BUILD_ID_IN_NOTE + size)
		return NULL;

	g_autoptr(value) bias =
		value_add(value_load(value_address(slot), size), -(int64_t)symbol->address);
	struct value *difference = value_operate(
		OP_XOR,
		word_at(&(struct module){ libc, bias }, note->header.sh_addr + BUILD_ID_IN_NOTE),
		value_constant(machine_read(libc->machine, bytes.data + BUILD_ID_IN_NOTE, size)));

	return value_operate(OP_ADD, value_ref(bias),
			     value_operate(OP_WITHIN, difference, value_constant(1)));
}

static struct value *errno_in_libc(struct binary *binary)
{
	struct binary *libc = binary_part(binary, open_libc, (GDestroyNotify)binary_free);
	uint64_t offset;

	if (!libc || libc->machine != binary->machine)
		return NULL;

	g_autoptr(value) bias = bias_of(binary, libc);

	return bias && find_symbol(libc->file, "errno", &offset)
		       ? in_module(&(struct module){ libc, bias }, offset)
		       : value_unavailable(
				 "is kept by a C library whose layout probe does not know");
}

struct value *tls_errno(struct binary *binary)
{
	struct value *address = binary->kind == BINARY_USER ? tls_address_of_symbol(binary, "errno")
								      ?: errno_in_libc(binary)
							    : NULL;

	return address ? value_typed(value_load(address, sizeof(int32_t)),
				     type_integer(sizeof(int32_t), true))
		       : NULL;
}
