#include "probe/resolve/place.h"

#include "dwarf/sites/placement.h"
#include "tracefs/features.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kernel.h"

#include <inttypes.h>
#include <string.h>

static bool define_in_file(struct binary *binary, const struct site *site,
			   const struct marker *marker, struct event_def *def, GError **error)
{
	def->path = g_strdup(binary->location);
	if (!elffile_offset_of(binary->file, site->address, &def->offset))
		return fail(error, "%s does not load the code at 0x%" PRIx64, binary->path,
			    site->address);
	return !marker || !marker->semaphore ||
	       elffile_offset_of(binary->file, marker->semaphore, &def->semaphore) ||
	       fail(error,
		    "the semaphore of marker %s:%s is not stored in %s, so the kernel cannot raise it",
		    marker->provider, marker->name, binary->path);
}

static bool is_unique(struct symtab *symtab, const struct symbol *symbol)
{
	unsigned count;

	symtab_named(symtab, symbol->name, &count);
	return count == 1;
}

/* The kernel refuses a name that several symbols have, so count from an earlier one. */
static const struct symbol *module_anchor(struct binary *binary, uint64_t address)
{
	struct symtab *symtab = binary_symtab(binary);
	const struct elffile *layout = binary_layout(binary);
	const struct symbol *symbol = symtab_function_at(symtab, address);
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);

	if (symbol && is_unique(symtab, symbol))
		return symbol;
	symbol = NULL;
	for (size_t i = 0; i < count; i++)
		if (all[i].kind == SYMBOL_FUNCTION && all[i].address <= address &&
		    (!symbol || all[i].address > symbol->address) &&
		    (!layout || elffile_section_at(layout, all[i].address) ==
					elffile_section_at(layout, address)) &&
		    is_unique(symtab, &all[i]))
			symbol = &all[i];
	return symbol;
}

static const struct symbol *text_symbol(const struct target *target)
{
	if (target->binary->kind != BINARY_KERNEL || target->has_no_addresses)
		return NULL;
	return symtab_named(binary_symtab(target->binary),
			    target->is_running_kernel ? kallsyms_text_name() : "_text", NULL);
}

static const struct symbol *kernel_anchor(const struct target *target, uint64_t address)
{
	struct symtab *symtab = binary_symtab(target->binary);
	const struct symbol *symbol = target->is_running_kernel && !target->has_no_addresses
					      ? NULL
					      : symtab_function_at(symtab, address);

	if (symbol && is_unique(symtab, symbol))
		return symbol;
	symbol = text_symbol(target);
	return symbol && symbol->address <= address ? symbol : NULL;
}

bool place_check_wide_nop(const struct site *site, GPtrArray *notes, GError **error)
{
	if (!site->is_on_wide_nop)
		return true;

	g_autofree char *label = site_label(site);
	g_autofree char *fact = g_strdup_printf("the instruction at %s " PLACEMENT_WIDE_NOP, label);

	if (features_has_quirk(QUIRK_NOP_BECOMES_CALL))
		return fail(error,
			    "%s\nprobe another line, or an instruction that --disasm does not mark",
			    fact);
	if (notes)
		g_ptr_array_add(notes, g_steal_pointer(&fact));
	return true;
}

struct return_options place_return_options(const struct query *query)
{
	return (struct return_options){ query->returns, query->setting.can_pair,
					query->setting.is_live &&
						features_has_quirk(QUIRK_RETURN_MEETS_SECCOMP) };
}

struct event_def *place_define(const struct target *target, const struct site *site,
			       const struct marker *marker, GError **error)
{
	struct binary *binary = target->binary;
	g_autoptr(event_def) def =
		definition_new(binary->kind == BINARY_USER ? EVENT_UPROBE : EVENT_KPROBE);

	def->is_return = site->role == SITE_RETURN;
	if (binary->kind == BINARY_USER)
		return define_in_file(binary, site, marker, def, error) ? g_steal_pointer(&def)
									: NULL;

	const struct symbol *anchor = binary->kind == BINARY_MODULE && !target->has_no_addresses
					      ? module_anchor(binary, site->address)
					      : kernel_anchor(target, site->address);

	if (!anchor) {
		g_autofree char *label = site_label(site);

		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s cannot be named to the kernel: no symbol before it is unique%s",
			    label,
			    target->has_no_addresses
				    ? "\nrun probe as root, which sees the kernel's addresses"
				    : "");
		return NULL;
	}
	def->module = g_strdup(target->record.module);
	def->symbol = g_strdup(anchor->name);
	def->offset = site->address - anchor->address;
	return g_steal_pointer(&def);
}

void place_record(const struct target *target, const struct site *site, struct plan_site *record)
{
	record->address = target->binary->file ? site->address : 0;
	if (target->binary->kind == BINARY_USER)
		return;

	const struct symbol *text = text_symbol(target);
	const struct symbol *symbol =
		symtab_function_at(binary_symtab(target->binary), site->address);

	record->symbol = symbol ? g_strdup(symbol->name) : NULL;
	record->has_text_offset =
		text && g_str_equal(text->name, "_text") && text->address <= site->address;
	record->text_offset = record->has_text_offset ? site->address - text->address : 0;
}

static char *point_of(const struct site *site, const struct site_description *where,
		      const char *function)
{
	bool is_return = site_role_is_return(site->role);
	bool is_line = !is_return && !where->is_entry && where->declared_line &&
		       where->line >= where->declared_line && where->file &&
		       strcmp(where->file->path, where->declared_file->path) == 0 &&
		       site->role != SITE_OFFSET;
	const char *file = where->declared_file ? where->declared_file->name : NULL;
	g_autofree char *label =
		function && (is_return || where->is_entry)
			? g_strconcat(function, is_return ? "%return" : "", NULL)
		: function && is_line
			? g_strdup_printf("%s:%u", function, where->line - where->declared_line)
			: site_label(site);

	if (!is_line && !is_return && !where->is_entry && where->is_inlined)
		file = NULL;
	return g_strjoin("@", label, file, NULL);
}

void place_describe(const struct site *site, struct plan_site *record)
{
	struct site_description where;

	site_describe(site, &where);
	/* Without DWARF, of several symbols for one function the user's is as good as any. */
	record->function =
		!site->scope && site->name ? g_strdup(site->name) : g_strdup(where.function);
	record->file = where.file ? g_strdup(where.file->name) : NULL;
	record->line = where.line;
	record->inlined = where.is_inlined;
	record->point = point_of(site, &where, record->function);
	g_free(where.function);
}

bool place_is_init_text(const struct target *target, const struct site *site)
{
	if (!target->is_running_kernel || target->has_no_addresses)
		return false;
	if (!target->binary->file)
		return kernel_is_init_memory(site->address);

	const struct section *section = elffile_section_at(target->binary->file, site->address);

	return section && (g_str_has_prefix(section->name, ".init") ||
			   g_str_has_prefix(section->name, ".exit") ||
			   g_str_has_prefix(section->name, ".altinstr"));
}
