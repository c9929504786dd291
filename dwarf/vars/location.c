#include "dwarf/vars/location.h"

#include "dwarf/base/cursor.h"
#include "dwarf/binary/linkage.h"

#include <string.h>

#define MAX_ENTRIES (1U << 18)

struct list_entry {
	struct range range;
	uint64_t start_view, end_view;
	Dwarf_Op *ops;
	size_t count;
};

struct list_reader {
	Dwarf_Attribute *attribute;
	struct cursor views;
	bool has_views;
	Dwarf_Addr base;
	ptrdiff_t offset;
	unsigned entries;
};

bool location_is_list(Dwarf_Attribute *attribute)
{
	Dwarf_Block block;

	return dwarf_formblock(attribute, &block) != 0;
}

/* gcc gives each entry two views, which say at which of an address's statements it starts and ends.
 */
static struct list_reader open_list(struct binary *binary, Dwarf_Attribute *attribute,
				    Dwarf_Die *owner)
{
	struct list_reader reader = { .attribute = attribute };
	struct bytes section = debuginfo_locations(binary->debuginfo, attribute->cu);
	Dwarf_Attribute views;
	uint8_t unit_type, offset_size;
	Dwarf_Half version;

	/* dwarf_formudata() does not know this attribute's class. */
	if (!owner || !dwarf_attr(owner, DW_AT_GNU_locviews, &views) ||
	    views.form != DW_FORM_sec_offset ||
	    dwarf_cu_info(views.cu, &version, &unit_type, NULL, NULL, NULL, NULL, &offset_size))
		return reader;

	/* In a .dwo file the offset counts from the end of the section's header. */
	uint64_t base = unit_type != DW_UT_split_compile || version < 5 ? 0
			: offset_size == 4				? 12
									: 20;

	reader.views =
		cursor_at(section, base + machine_read(binary->machine, views.valp, offset_size),
			  binary->machine->big_endian);
	reader.has_views = true;
	return reader;
}

static bool next_entry(struct list_reader *reader, struct list_entry *entry)
{
	reader->offset = dwarf_getlocations(reader->attribute, reader->offset, &reader->base,
					    &entry->range.start, &entry->range.end, &entry->ops,
					    &entry->count);
	entry->start_view = reader->has_views ? cursor_uleb(&reader->views) : 0;
	entry->end_view = reader->has_views ? cursor_uleb(&reader->views) : 0;
	return reader->offset > 0 && reader->entries++ < MAX_ENTRIES;
}

static bool covers(const struct list_entry *entry, uint64_t pc, unsigned view)
{
	return (entry->range.start < pc ||
		(entry->range.start == pc && entry->start_view <= view)) &&
	       (pc < entry->range.end || (pc == entry->range.end && view < entry->end_view));
}

int location_register_of(const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
		return op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx ? (int)MIN(op->number, INT_MAX) : -1;
}

static int whole_register(const struct list_entry *entry)
{
	return entry->count == 1 ? location_register_of(entry->ops) : -1;
}

/* Some compilers start a parameter's first entry only after the instructions that open a function.
 */
static bool holds_since_entry(const struct site *site, const struct list_entry *entry)
{
	struct function *function = site->function;
	int reg = whole_register(entry);

	if (site->pc != function->entry || site->scope != function->root || reg < 0 ||
	    entry->range.start <= site->pc)
		return false;

	struct cfg *code = function_cfg(function);
	int first = code ? cfg_find(code, site->pc) : -1;

	for (int i = first;
	     i >= 0 && i + 1 < (int)cfg_count(code) && cfg_only_falls_into(code, i + 1); i++) {
		const struct insn *insn = cfg_insn(code, i);
		bool is_ftrace_call = site->binary->kind != BINARY_USER &&
				      insn->flow == FLOW_CALL && i <= first + 1;

		if (machine_may_write(site->binary->machine, insn, reg) && !is_ftrace_call)
			return false;
		if (insn->address + insn->size == entry->range.start)
			return true;
	}
	return false;
}

static bool find_entry(const struct site *site, struct list_reader reader, bool is_parameter,
		       struct list_entry *found)
{
	bool at_entry = is_parameter && (site->role == SITE_ENTRY || site->role == SITE_INLINED ||
					 site->pc == site->function->entry);
	/* A bare address stands for the last of its statements, the one whose instruction is there.
	 */
	unsigned view = site->role == SITE_OFFSET && !at_entry ? UINT_MAX : site->view;
	struct list_entry entry, first = { 0 };
	bool has_later = false;

	for (bool is_first = true; next_entry(&reader, &entry); is_first = false) {
		if (covers(&entry, site->pc, view)) {
			*found = entry;
			return true;
		}
		if (is_first)
			first = entry;
		/* No instruction lies between two views, so a variable's first value is there
		 * already. */
		if (!has_later && entry.range.start == site->pc && (is_first || at_entry) &&
		    (reader.has_views || at_entry) && entry.range.end >= site->pc) {
			*found = entry;
			has_later = true;
		}
	}
	if (!has_later && at_entry && holds_since_entry(site, &first)) {
		*found = first;
		return true;
	}
	return has_later;
}

bool location_expression_at(const struct site *site, Dwarf_Attribute *attribute, Dwarf_Die *owner,
			    Dwarf_Op **ops, size_t *count)
{
	struct list_entry entry;

	/* Go writes a form that libdw refuses in DWARF 4. When short, it is encoded as the right
	 * one. */
	if (attribute->form == DW_FORM_block1 && !location_is_list(attribute) &&
	    attribute->valp[0] < 0x80)
		attribute->form = DW_FORM_exprloc;
	if (!location_is_list(attribute))
		return dwarf_getlocation(attribute, ops, count) == 0;
	if (!find_entry(site, open_list(site->binary, attribute, owner),
			owner && dwarf_tag(owner) == DW_TAG_formal_parameter, &entry))
		return false;
	*ops = entry.ops;
	*count = entry.count;
	return true;
}

bool location_is_per_cpu(struct binary *binary, uint64_t address)
{
	const struct section *section = elffile_section_at(binary_layout(binary), address);

	return binary->kind != BINARY_USER && section && strstr(section->name, "percpu");
}

/* Before Linux 6.15, x86-64 links the pattern at 0, and leaves it there when the kernel is moved.
 */
static struct value *copy_of_this_cpu(struct binary *binary, const struct section *pattern,
				      uint64_t address)
{
	const struct symbol *offsets =
		binary->kind == BINARY_KERNEL
			? symtab_named(binary_symtab(binary), "__per_cpu_offset", NULL)
			: NULL;
	unsigned size = binary->machine->word_size;

	if (!offsets)
		return value_unavailable(LOCATION_PER_CPU);

	struct value *entry = value_operate(
		OP_ADD, value_address(offsets->address),
		value_operate(OP_MULTIPLY, value_context(CONTEXT_CPU), value_constant(size)));

	return value_operate(OP_ADD, value_load(entry, size),
			     pattern->header.sh_addr ? value_address(address)
						     : value_constant(address));
}

struct value *location_static_address(struct binary *binary, uint64_t address)
{
	const struct section *section = elffile_section_at(binary_layout(binary), address);

	if (location_is_per_cpu(binary, address))
		return copy_of_this_cpu(binary, section, address);
	if (!section || !address)
		return value_unavailable("was discarded by the linker");

	/* The program may have taken a library's variable over, and only the GOT knows. */
	uint64_t slot = binary->kind == BINARY_USER ? linkage_slot_for_address(binary, address) : 0;

	return slot ? value_load(value_address(slot), binary->machine->word_size)
		    : value_address(address);
}

static bool is_in_init_section(struct binary *binary, uint64_t address)
{
	const struct section *section = elffile_section_at(binary_layout(binary), address);

	return section && g_str_has_prefix(section->name, ".init");
}

bool location_is_freed(const struct site *site, uint64_t address)
{
	return site->binary->kind != BINARY_USER && is_in_init_section(site->binary, address) &&
	       (site->is_outside_code || !is_in_init_section(site->binary, site->address));
}

struct value *location_static_at(const struct site *site, uint64_t address)
{
	return location_is_freed(site, address) ? value_unavailable(LOCATION_FREED)
						: location_static_address(site->binary, address);
}

bool location_is_fixed(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(variable, DW_AT_location, &attribute) && !location_is_list(&attribute);
}

GArray *location_entries(const struct site *site, Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	struct list_entry entry;

	if (!dwarf_attr(variable, DW_AT_location, &attribute) || !location_is_list(&attribute))
		return NULL;

	GArray *entries = g_array_new(false, false, sizeof(struct location_entry));

	for (struct list_reader reader = open_list(site->binary, &attribute, NULL);
	     next_entry(&reader, &entry);)
		if (entry.range.start < entry.range.end)
			g_array_append_vals(
				entries,
				&((struct location_entry){ entry.range, whole_register(&entry) }),
				1);
	return entries;
}

GArray *location_ranges(const struct site *site, Dwarf_Die *variable)
{
	g_autoptr(GArray) entries = location_entries(site, variable);
	GArray *ranges = entries ? g_array_new(false, false, sizeof(struct range)) : NULL;

	for (guint i = 0; entries && i < entries->len; i++)
		g_array_append_val(ranges, g_array_index(entries, struct location_entry, i).range);
	return ranges;
}

bool location_is_static(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	return dwarf_attr_integrate(variable, DW_AT_location, &attribute) &&
	       dwarf_formblock(&attribute, &block) == 0 && block.length &&
	       (block.data[0] == DW_OP_addr || block.data[0] == DW_OP_addrx ||
		block.data[0] == DW_OP_GNU_addr_index) &&
	       block.data[block.length - 1] != DW_OP_stack_value;
}
