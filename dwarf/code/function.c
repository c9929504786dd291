#include "dwarf/code/function.h"

#include "dwarf/base/bisect.h"
#include "dwarf/code/unwind.h"

#include <string.h>

struct functions {
	GHashTable *by_die;
	GHashTable *by_start; /* those without DWARF */
};

static void free_function(void *data)
{
	struct function *function = data;

	g_array_unref(function->ranges);
	scope_free_all(function->scopes);
	cfg_free(function->code);
	g_clear_pointer(&function->rows, g_array_unref);
	g_free(function);
}

static void *functions_new(struct binary *binary G_GNUC_UNUSED)
{
	struct functions *functions = g_new(struct functions, 1);

	functions->by_die = g_hash_table_new_full(NULL, NULL, NULL, free_function);
	functions->by_start =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_function);
	return functions;
}

static void functions_free(void *data)
{
	struct functions *functions = data;

	g_hash_table_unref(functions->by_die);
	g_hash_table_unref(functions->by_start);
	g_free(functions);
}

static struct functions *functions_of(struct binary *binary)
{
	return binary_part(binary, functions_new, functions_free);
}

static void start_at(struct function *function, uint64_t address)
{
	const struct symbol *symbol = symtab_function_at(binary_symtab(function->binary), address);

	function->symbol = symbol && symbol->address == address ? symbol : NULL;
	function->role = function->symbol ? demangle_role(symbol->name) : ROLE_FUNCTION;
	function->start = address;
	function->entry = address + (function->symbol ? symbol->local_entry : 0);
}

/*
 * Compilers list the entry's range first, but nothing says that they must. With
 * -fbasic-block-sections, clang lists it last, and only that one has the function's symbol.
 */
static void find_entry_range(struct function *function)
{
	if (function->ranges->len < 2 || (function->symbol && function->role != ROLE_COLD))
		return;
	for (guint i = 0; i < function->ranges->len; i++) {
		struct function other = { .binary = function->binary };

		start_at(&other, g_array_index(function->ranges, struct range, i).start);
		if (other.symbol && other.role != ROLE_COLD) {
			start_at(function, other.start);
			function->root->entry = other.start;
			return;
		}
	}
}

struct function *function_of_die(struct binary *binary, Dwarf_Die *subprogram)
{
	GHashTable *by_die = functions_of(binary)->by_die;
	struct function *function = g_hash_table_lookup(by_die, subprogram->addr);

	if (function)
		return function;
	function = g_new0(struct function, 1);
	function->binary = binary;
	function->scopes = scope_read_all(subprogram);
	function->root = scope_list(function->scopes)->pdata[0];
	function->ranges = g_array_ref(function->root->ranges);
	/* Assemblers leave the Thumb bit in. */
	start_at(function,
		 function->root->entry & (binary->machine->has_thumb_bit ? ~1ULL : ~0ULL));
	find_entry_range(function);
	g_hash_table_insert(by_die, subprogram->addr, function);
	return function;
}

static void add_cold_range(struct function *function)
{
	struct symtab *symtab = binary_symtab(function->binary);
	g_autofree char *name = g_strconcat(function->symbol->name, ".cold", NULL);
	unsigned count;
	const struct symbol *cold = symtab_named(symtab, name, &count);

	if (count == 1 && cold->size && !function_holds(function, cold->address)) {
		struct range range = { cold->address, cold->address + cold->size };

		g_array_insert_val(function->ranges, cold->address > function->start, range);
	}
}

static struct function *function_of_range(struct binary *binary, struct range range)
{
	GHashTable *by_start = functions_of(binary)->by_start;
	struct function *function = g_hash_table_lookup(by_start, &range.start);

	if (function)
		return function;
	function = g_new0(struct function, 1);
	function->binary = binary;
	function->ranges = g_array_new(false, false, sizeof(struct range));
	g_array_append_val(function->ranges, range);
	start_at(function, range.start);
	if (function->symbol && binary->file)
		add_cold_range(function);
	g_hash_table_insert(by_start, &function->start, function);
	return function;
}

static struct function *described_function_at(struct binary *binary, uint64_t address)
{
	struct debuginfo *info = binary_debuginfo(binary, NULL);
	Dwarf_Die die;

	if (!info)
		return NULL;

	g_autoptr(GArray) refs = index_functions_at(debuginfo_index(info), address);

	if (!refs->len || !debuginfo_die(info, g_array_index(refs, die_ref, 0), &die))
		return NULL;

	struct function *function = function_of_die(binary, &die);

	return function_holds(function, address) ? function : NULL;
}

static struct range symbol_range(struct binary *binary, uint64_t address)
{
	struct symtab *symtab = binary_symtab(binary);
	const struct symbol *symbol = symtab_function_at(symtab, address);
	struct range unwound;

	if (!symbol || !symbol->size) {
		if (unwind_function_range(binary, address, &unwound) &&
		    (!symbol || unwound.start >= symbol->address))
			return unwound;
	}
	if (!symbol)
		return (struct range){ 0 };

	struct range range = { symbol->address, symtab_end_of(symtab, symbol) ?: UINT64_MAX };
	size_t in_section = binary_bytes_at(binary, range.start).size;

	if (in_section)
		range.end = MIN(range.end, range.start + in_section);
	return range;
}

struct function *function_at(struct binary *binary, uint64_t address)
{
	if (binary->file && !elffile_is_code(binary_layout(binary), address))
		return NULL;

	struct function *function = described_function_at(binary, address);

	if (function)
		return function;

	struct range range = symbol_range(binary, address);

	return address >= range.start && address < range.end ? function_of_range(binary, range)
							     : NULL;
}

bool function_holds(const struct function *function, uint64_t address)
{
	return scope_holds(&(struct scope){ .ranges = function->ranges }, address);
}

const struct language *function_language(const struct function *function)
{
	const struct elffile *file = function->binary->file;

	if (function->root)
		return die_language(&function->root->die);
	if (function->symbol && demangle_is_mangled(function->symbol->name))
		return &cxx_language;

	const struct moduledata *module = binary_go_module(function->binary);
	bool is_go = module ? pclntab_is_go(&module->table, function->start)
			    : file && moduledata_is_go(file);

	return is_go ? &go_language : &c_language;
}

bool function_is_assembly(const struct function *function)
{
	Dwarf_Die unit;

	return function->root && dwarf_diecu(&function->root->die, &unit, NULL, NULL) &&
	       dwarf_srclang(&unit) == DW_LANG_Mips_Assembler;
}

char *function_name(const struct function *function)
{
	const char *described = function->root ? die_name(&function->root->die) : NULL;

	if (function->symbol && (!described || demangle_is_mangled(function->symbol->name))) {
		g_autofree char *stem = demangle_stem(function->symbol->name, NULL);

		return demangle_name(stem, false);
	}
	return g_strdup(described);
}

struct cfg *function_cfg(struct function *function)
{
	if (function->is_decoded)
		return function->code;

	struct decode_options options = { .is_thumb =
						  function->symbol && function->symbol->is_thumb };
	bool by_objdump;
	GArray *insns =
		decode_ranges(function->binary, function->ranges, &options, &by_objdump, NULL);

	function->is_decoded = true;
	function->code = insns ? cfg_new(function->binary, insns) : NULL;
	return function->code;
}

static struct linetab *line_table(const struct function *function)
{
	return function->root ? debuginfo_lines(function->binary->debuginfo, function->root->die.cu)
			      : NULL;
}

/*
 * With statement markers, only those are statements, and the rows of instructions are not. Without
 * them, as in the clones that gcc makes under -flto, each new line or column is a statement.
 */
static bool shows_markers(const struct function *function, const struct line_row *before,
			  const struct line_row *row)
{
	if (!row->is_statement)
		return row->line != before->line || row->column != before->column;
	return row->view && before->is_statement && row->address != function->start;
}

static void copy_rows(struct function *function, struct linetab *table, struct range range)
{
	size_t count;
	const struct line_row *rows = linetab_rows_around(table, range.start, range.end, &count);
	size_t first = bisect(rows, count, sizeof(*rows), range.start);

	/* Rows that trail the function before have this address too, until the view starts anew. */
	for (size_t i = first; i < count && rows[i].address == range.start; i++)
		if (rows[i].view == 0 && !rows[i].end_sequence)
			first = i;
	for (size_t i = first; i < count && rows[i].address < range.end; i++) {
		if (rows[i].end_sequence || rows[i].address < range.start)
			continue;
		function->has_views |= rows[i].view > 0;
		function->has_markers |=
			i > first && shows_markers(function, &rows[i - 1], &rows[i]);
		g_array_append_vals(function->rows, &rows[i], 1);
	}
}

const GArray *function_rows(struct function *function)
{
	if (function->rows)
		return function->rows;

	struct linetab *table = line_table(function);

	function->rows = g_array_new(false, false, sizeof(struct line_row));
	for (guint i = 0; table && i < function->ranges->len; i++)
		copy_rows(function, table, g_array_index(function->ranges, struct range, i));
	function->has_markers = function->has_markers && function->has_views &&
				die_is_from_gcc(&function->root->die);
	return function->rows;
}

bool function_has_all_rows(struct function *function)
{
	struct linetab *table = line_table(function);

	function_rows(function);
	return table && linetab_is_complete(table);
}

guint function_first_row(struct function *function, uint64_t address)
{
	const GArray *rows = function_rows(function);

	return bisect_array(rows, struct line_row, address);
}

const struct line_row *function_row_at(struct function *function, uint64_t address)
{
	guint after = function_first_row(function, address + 1);

	return after ? &g_array_index(function->rows, struct line_row, after - 1) : NULL;
}

const struct source_file *function_row_file(const struct function *function,
					    const struct line_row *row)
{
	return linetab_file(line_table(function), row->file);
}

/*
 * Even without optimising, LLVM has a list for a parameter that is passed by its address. That
 * starts only once the address is on the stack, where an optimised one would start at the entry:
 *     [+23, +42) DW_OP_breg4 0;  [+42, end) DW_OP_breg7 1280, DW_OP_deref
 */
static bool is_spilled_address(struct function *function, Dwarf_Die *die, Dwarf_Attribute *list)
{
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	debuginfo_locations(function->binary->debuginfo, list->cu);
	return dwarf_tag(die) == DW_TAG_formal_parameter &&
	       dwarf_getlocations(list, 0, &base, &start, &end, &ops, &count) > 0 &&
	       start > function->entry && count && ops->atom >= DW_OP_breg0 &&
	       ops->atom <= DW_OP_breg31 &&
	       (count == 1 ? !ops->number : count == 2 && ops[1].atom == DW_OP_deref);
}

static bool shows_optimisation(struct function *function, Dwarf_Die *die, bool is_from_gcc)
{
	Dwarf_Attribute location;
	Dwarf_Block block;

	if (!dwarf_attr(die, DW_AT_location, &location))
		return false;
	if (dwarf_formblock(&location, &block))
		return is_from_gcc || !is_spilled_address(function, die, &location);
	/* Without optimising, only gcc keeps a variable in a register: one declared `register`. */
	return !is_from_gcc && block.length && block.data[0] >= DW_OP_reg0 &&
	       block.data[0] <= DW_OP_reg31;
}

bool function_is_unoptimised(struct function *function)
{
	if (!function->root || function_language(function)->has_own_compiler)
		return false;

	Dwarf_Die *die = &function->root->die;
	bool is_from_gcc = die_is_from_gcc(die);

	GArray *variables = scope_variables(function->root);

	for (guint i = 0; i < variables->len; i++)
		if (shows_optimisation(function, &g_array_index(variables, Dwarf_Die, i),
				       is_from_gcc))
			return false;
	function_rows(function);
	/* Rows share an address only in optimised code, unless BOLT has written them anew. */
	if (is_from_gcc)
		return !function->has_views &&
		       !elffile_section(function->binary->file, ".note.bolt_info");
	/* clang describes calls only when it optimises. */
	return !dwarf_hasattr(die, DW_AT_call_all_calls) &&
	       !dwarf_hasattr(die, DW_AT_GNU_all_call_sites);
}

static bool has_only_located_variables(struct function *function)
{
	GArray *variables = scope_variables(function->root);

	for (guint i = 0; i < variables->len; i++)
		if (!dwarf_hasattr(&g_array_index(variables, Dwarf_Die, i), DW_AT_location))
			return false;
	return variables->len;
}

bool function_is_surely_unoptimised(struct function *function)
{
	if (!function_is_unoptimised(function))
		return false;

	const char *producer = die_producer(&function->root->die);
	const char *level = g_strrstr(producer, " -O");

	/* gcc lists its options there, and the last level counts. */
	if (die_is_from_gcc(&function->root->die))
		return level ? level[3] == '0' : strstr(producer, " -") != NULL;
	/* rustc, which calls itself "clang LLVM", describes no calls even when it optimises. */
	return strstr(producer, "clang version") || has_only_located_variables(function);
}

bool function_has_go_statements(struct function *function)
{
	return function_language(function)->has_own_compiler &&
	       !binary_has_only_go_table(function->binary, NULL);
}

bool function_has_markers(struct function *function)
{
	function_rows(function);
	return function->has_markers;
}

unsigned function_declared_line(struct function *function, struct scope *instance)
{
	unsigned line = die_number(&instance->die, DW_AT_decl_line);

	if (line || instance != function->root)
		return line;

	/* Go leaves it out before 1.21, and assemblers always. */
	const struct line_row *row = function_row_at(function, function->start);

	return row ? row->line : 0;
}
