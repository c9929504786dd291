#include "dwarf/binary/binary.h"

#include "dwarf/arch/processors.h"
#include "dwarf/binary/debuginfo.h"
#include "dwarf/go/companion.h"
#include "dwarf/lang/language.h"

#include <string.h>

struct part {
	void *data;
	GDestroyNotify destroy;
};

static void free_part(void *data)
{
	struct part *part = data;

	if (part->data)
		part->destroy(part->data);
	g_free(part);
}

static struct binary *allocate(enum binary_kind kind, const struct machine *machine,
			       const char *path)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->kind = kind;
	binary->machine = machine;
	binary->location = g_strdup(path);
	binary->path = failure_one_line(binary->location);
	binary->tried = g_string_new(NULL);
	binary->parts = g_hash_table_new_full(NULL, NULL, NULL, free_part);
	return binary;
}

static bool check_kind(enum binary_kind kind, const struct elffile *file, GError **error)
{
	unsigned type = file->header.e_type;

	if (kind == BINARY_MODULE)
		return type == ET_REL || fail(error, "%s is not a kernel module", file->path);
	if (type == ET_REL)
		return fail(error,
			    "%s is an object file or a kernel module\n"
			    "probe the linked program, or name a module with -m",
			    file->path);
	return type == ET_EXEC || type == ET_DYN ||
	       fail(error, "%s is not a program or a library", file->path);
}

struct binary *binary_new(enum binary_kind kind, struct elffile *file, const char *path,
			  const struct search *search, GError **error)
{
	g_autoptr(elffile) owned = file;
	const struct machine *machine = processors_of_file(&file->header, file->path, error);

	if (!machine || !check_kind(kind, file, error))
		return NULL;

	struct binary *binary = allocate(kind, machine, path);

	binary->file = g_steal_pointer(&owned);
	binary->search.root = g_strdup(search->root);
	binary->search.symfs = g_strdup(search->symfs);
	return binary;
}

struct binary *binary_new_bare(enum binary_kind kind, const struct machine *machine,
			       const char *name, struct symtab *symtab, const char *tried)
{
	struct binary *binary = allocate(kind, machine, name);

	binary->symtab = symtab;
	binary->searched = true;
	g_string_assign(binary->tried, tried);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	g_hash_table_unref(binary->parts);
	g_clear_pointer(&binary->debuginfo, debuginfo_free);
	g_clear_error(&binary->debuginfo_error);
	symtab_free(binary->symtab);
	elffile_free(binary->go_companion);
	g_free(binary->go_module);
	g_clear_error(&binary->go_error);
	elffile_free(binary->mini);
	elffile_free(binary->alt);
	elffile_free(binary->debug);
	elffile_free(binary->file);
	g_string_free(binary->tried, true);
	g_free(binary->search.root);
	g_free(binary->search.symfs);
	g_free(binary->btf_path);
	g_free(binary->base_btf_path);
	g_free(binary->location);
	g_free(binary);
}

static struct elffile *dwarf_holder(struct binary *binary)
{
	if (binary->file && elffile_has_dwarf(binary->file))
		return binary->file;
	if (!binary->searched) {
		binary->searched = true;
		binary->debug = debugfile_find(&binary->search, binary->file, binary->location,
					       binary->tried);
	}
	return binary->debug;
}

const struct moduledata *binary_go_module(struct binary *binary)
{
	struct moduledata module;

	if (!binary->go_module && !binary->go_error && binary->kind == BINARY_USER &&
	    moduledata_is_go(binary->file) &&
	    moduledata_find(binary->file, binary->machine, &module, &binary->go_error))
		binary->go_module = g_memdup2(&module, sizeof(module));
	return binary->go_module;
}

static struct elffile *go_companion(struct binary *binary)
{
	if (!binary->go_companion && binary_go_module(binary) && !binary->go_error)
		binary->go_companion = companion_make(binary->go_module, &binary->go_error);
	return binary->go_companion;
}

const struct elffile *binary_layout(struct binary *binary)
{
	return binary->kind == BINARY_MODULE ? dwarf_holder(binary) ?: binary->file : binary->file;
}

struct symtab *binary_symtab(struct binary *binary)
{
	if (binary->symtab)
		return binary->symtab;

	const struct elffile *full = binary_layout(binary);

	if (!elffile_section(full, ".symtab"))
		full = dwarf_holder(binary) ?: (binary->mini = debugfile_mini(binary->file)) ?: go_companion(binary);
	binary->symtab = symtab_new();
	symtab_read(binary->symtab, binary->file, binary->file, SHT_DYNSYM);
	if (full)
		symtab_read(binary->symtab, full, binary->file, SHT_SYMTAB);
	return binary->symtab;
}

static const char *debug_advice(const struct elffile *file)
{
	struct bytes comment = elffile_contents(elffile_section(file, ".comment"));

	if (moduledata_is_go(file))
		return go_language.debug_advice;
	if (comment.size && memmem(comment.data, comment.size, "rustc", strlen("rustc")))
		return rust_language.debug_advice;
	return "build it with -g";
}

static void explain_absence(const struct binary *binary, GError **error)
{
	g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "%s has no debug info%s%s", binary->path,
		    binary->tried->len ? "; looked for" : "", binary->tried->str);
	if (binary->go_error)
		failure_hint(error, "Go's own table of functions and lines %s",
			     binary->go_error->message);
	if (binary->kind == BINARY_USER)
		failure_hint(error,
			     "%s, or install its -dbgsym or -dbg package "
			     "(Fedora: -debuginfo), or set DEBUGINFOD_URLS",
			     debug_advice(binary->file));
	else
		failure_hint(error,
			     "install linux-image-$(uname -r)-dbg (Fedora: kernel-debuginfo), "
			     "or name the file with %s, or set DEBUGINFOD_URLS",
			     binary->kind == BINARY_KERNEL ? "-k" : "-m");
}

static struct debuginfo *open_debuginfo(struct binary *binary, GError **error)
{
	struct elffile *holder = dwarf_holder(binary);
	g_autoptr(GString) tried = g_string_new(NULL);
	bool needs_alt;

	if (!holder && go_companion(binary))
		return debuginfo_open(binary->go_companion, NULL, error);
	if (!holder) {
		explain_absence(binary, error);
		return NULL;
	}
	binary->alt = debugfile_find_alt(&binary->search, holder, &needs_alt, tried);
	if (needs_alt && !binary->alt) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the debug info in %s lacks its dwz file; looked for%s", holder->path,
			    tried->str);
		return NULL;
	}
	return debuginfo_open(holder, binary->alt, error);
}

struct debuginfo *binary_debuginfo(struct binary *binary, GError **error)
{
	if (!binary->debuginfo && !binary->debuginfo_error)
		binary->debuginfo = open_debuginfo(binary, &binary->debuginfo_error);
	if (!binary->debuginfo && error)
		g_propagate_error(error, g_error_copy(binary->debuginfo_error));
	return binary->debuginfo;
}

bool binary_has_only_go_table(struct binary *binary, GError **absence)
{
	if (dwarf_holder(binary) || !go_companion(binary))
		return false;
	explain_absence(binary, absence);
	return true;
}

void binary_hint_go_table(struct binary *binary, GError **error)
{
	g_autoptr(GError) absence = NULL;

	if (binary_has_only_go_table(binary, &absence))
		failure_hint(error, "only Go's own table was searched, since %s", absence->message);
}

bool binary_check_debuginfo(struct binary *binary, GError **error)
{
	return !dwarf_holder(binary) || binary_debuginfo(binary, error);
}

const char *binary_debuginfo_gap(struct binary *binary)
{
	struct debuginfo *info = binary_debuginfo(binary, NULL);

	return info ? debuginfo_gap(info) : NULL;
}

struct bytes binary_bytes_at(struct binary *binary, uint64_t address)
{
	const struct elffile *layout = binary_layout(binary);
	const struct section *section = layout ? elffile_section_at(layout, address) : NULL;

	if (!section)
		return (struct bytes){ 0 };

	uint64_t offset = address - section->header.sh_addr;
	struct bytes bytes = elffile_contents(
		layout == binary->file ? section : elffile_section(binary->file, section->name));

	if (offset >= bytes.size)
		return (struct bytes){ 0 };
	return (struct bytes){ bytes.data + offset, bytes.size - offset };
}

char *binary_module_name(const struct binary *binary)
{
	struct bytes info = elffile_contents(elffile_section(binary->file, ".modinfo"));
	const size_t key = strlen("name=");

	for (size_t at = 0, length; at < info.size; at += length + 1) {
		const char *entry = (const char *)info.data + at;

		length = strnlen(entry, info.size - at);
		if (length > key && memcmp(entry, "name=", key) == 0)
			return g_strndup(entry + key, length - key);
	}
	return NULL;
}

void *binary_part(struct binary *binary, void *(*create)(struct binary *), GDestroyNotify destroy)
{
	struct part *part = g_hash_table_lookup(binary->parts, create);

	if (!part) {
		part = g_new(struct part, 1);
		*part = (struct part){ create(binary), destroy };
		g_hash_table_insert(binary->parts, create, part);
	}
	return part->data;
}
