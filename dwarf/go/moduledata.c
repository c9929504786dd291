#include "dwarf/go/moduledata.h"

#include "dwarf/base/cursor.h"

#define WORD 8

/* Of the variable's words, those that every release since 1.18 has in the same place. */
enum {
	TABLE = 0,
	NAMES = 1,
	LOWEST_PC = 20,
	HIGHEST_PC = 21,
	TEXT = 22,
	TYPES_1_18 = 35,
	TYPES_1_20 = 37,
};

/* How many words after `types` the pointer to the inlined calls, `gofunc`, may be. */
#define NEAREST_GOFUNC 3
#define FARTHEST_GOFUNC 10
#define ENOUGH_CALLS 64
#define MAX_TABLES_TRIED 8
#define MAX_FIELDS 128

/* A section as it would be in memory, if the file were loaded at the addresses that it names. */
struct loaded {
	uint64_t address;
	struct bytes bytes;
	uint8_t *copy;
};

static void clear_loaded(struct loaded *section)
{
	g_free(section->copy);
}

typedef struct loaded loaded;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loaded, clear_loaded)

static uint64_t word_at(struct bytes bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset, false);

	return cursor_number(&cursor, WORD);
}

/* In a position-independent file, a pointer may be only in the addend of its relocation. */
static struct loaded load(const struct moduledata *module, const struct section *section)
{
	struct loaded loaded = { section ? section->header.sh_addr : 0, elffile_contents(section),
				 NULL };
	const struct section *table = elffile_section(module->file, ".rela.dyn")
					      ?: elffile_section(module->file, ".rela");
	struct cursor entries = cursor_at(elffile_contents(table), 0, false);

	while (loaded.bytes.size >= WORD && cursor_left(&entries) >= sizeof(Elf64_Rela)) {
		uint64_t offset = cursor_number(&entries, WORD) - loaded.address;
		uint64_t type = ELF64_R_TYPE(cursor_number(&entries, WORD));
		struct cursor addend = cursor_take(&entries, WORD);

		if (type != module->machine->relative_relocation ||
		    offset > loaded.bytes.size - WORD)
			continue;
		if (!loaded.copy)
			loaded.bytes.data = loaded.copy =
				g_memdup2(loaded.bytes.data, loaded.bytes.size);
		memcpy(loaded.copy + offset, addend.at, WORD);
	}
	return loaded;
}

static struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? (struct bytes){ bytes.data + offset, bytes.size - offset }
				   : (struct bytes){ 0 };
}

static struct bytes stored_at(const struct elffile *file, uint64_t address)
{
	const struct section *section = elffile_section_at(file, address);

	return bytes_from(elffile_contents(section),
			  section ? address - section->header.sh_addr : 0);
}

/*
 * Whether the first inlined calls read as such: each has a name, and is made from code that belongs
 * to an earlier call or to the function itself.
 */
static bool has_sound_calls(const struct pclntab *table)
{
	g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct pclntab_run));
	struct pclntab_function function;
	unsigned seen = 0;

	for (uint32_t i = 0; seen < ENOUGH_CALLS && pclntab_function(table, i, &function); i++) {
		if (!pclntab_read_list(table, &function, PCLNTAB_INLINED_CALLS, runs))
			return false;
		for (guint r = 0; r < runs->len; r++) {
			int32_t number = g_array_index(runs, struct pclntab_run, r).value;
			struct pclntab_call call;

			if (number < 0)
				continue;
			if (!pclntab_call(table, &function, number, &call))
				return false;

			const struct pclntab_run *around = pclntab_run_at(runs, call.position);

			if (around && around->value >= number)
				return false;
			seen++;
		}
	}
	return true;
}

/* Releases have put more words before `gofunc` without changing the table's format. */
static bool find_inline_trees(struct moduledata *module, struct bytes from_types)
{
	for (uint64_t word = NEAREST_GOFUNC; word <= FARTHEST_GOFUNC; word++) {
		module->table.inline_trees =
			stored_at(module->file, word_at(from_types, word * WORD));
		if (has_sound_calls(&module->table))
			return true;
	}
	return false;
}

static bool read_variable(struct moduledata *module, struct bytes variable, GError **error)
{
	struct pclntab *table = &module->table;
	uint64_t address = word_at(variable, (uint64_t)TABLE * WORD);
	struct bytes bytes = stored_at(module->file, address);

	if (!pclntab_open(table, bytes, error))
		return false;
	table->text = word_at(variable, (uint64_t)TEXT * WORD);

	struct range code = pclntab_range(table);
	struct bytes from_types = bytes_from(
		variable, (uint64_t)(table->has_start_lines ? TYPES_1_20 : TYPES_1_18) * WORD);

	/*
	 * Every site will count from `text`, so it must be right. The runtime checks the same as it
	 * starts. It differs where a linker has put code of its own between the parts of a very
	 * large program.
	 */
	if (word_at(variable, (uint64_t)NAMES * WORD) - address !=
		    (uint64_t)(table->names.data - bytes.data) ||
	    word_at(variable, (uint64_t)LOWEST_PC * WORD) != code.start ||
	    word_at(variable, (uint64_t)HIGHEST_PC * WORD) != code.end || code.end <= code.start ||
	    !elffile_is_code(module->file, code.start) ||
	    stored_at(module->file, code.start).size < code.end - code.start)
		return fail(error, "does not agree with where the code is");
	module->types = word_at(from_types, 0);
	return find_inline_trees(module, from_types) ||
	       fail(error, "has records of inlined calls that cannot be found");
}

bool moduledata_is_go(const struct elffile *file)
{
	return elffile_section(file, ".go.buildinfo") || elffile_section(file, ".gopclntab");
}

bool moduledata_find(const struct elffile *file, const struct machine *machine,
		     struct moduledata *module, GError **error)
{
	*module = (struct moduledata){ .file = file, .machine = machine };
	if (!machine->go.integers.size || machine->big_endian)
		return fail(error, "is read only for x86-64 and aarch64");

	/* It has a section of its own since Go 1.26. */
	g_auto(loaded) data = load(module, elffile_section(file, ".go.module")
						   ?: elffile_section(file, ".noptrdata"));
	g_autoptr(GError) first = NULL;
	unsigned tried = 0;

	for (uint64_t at = -data.address % WORD; at < data.bytes.size && tried < MAX_TABLES_TRIED;
	     at += WORD) {
		g_autoptr(GError) failure = NULL;

		if (!pclntab_starts(stored_at(file, word_at(data.bytes, at))))
			continue;
		if (read_variable(module, bytes_from(data.bytes, at), &failure))
			return true;
		first = first ?: g_steal_pointer(&failure);
		tried++;
	}
	if (!first)
		return fail(error, "was not found");
	g_propagate_error(error, g_steal_pointer(&first));
	return false;
}

/* The name of a field: a byte of flags, its length, and its text. */
static bool is_name(const struct loaded *types, uint64_t address, const char *text)
{
	struct cursor name = cursor_at(types->bytes, address - types->address, false);
	size_t length = strlen(text);

	return cursor_skip(&name, 1) && cursor_byte(&name) == length &&
	       cursor_left(&name) >= length && memcmp(name.at, text, length) == 0;
}

/*
 * The descriptor of a struct lists its fields, each as a name, a type and an offset. `g` opens with
 * `stack`, which takes two words, and `stackguard0`: every function's stack check relies on that.
 * Go 1.18 keeps a flag in the offset's lowest bit.
 */
bool moduledata_goid_offset(const struct moduledata *module, uint64_t *offset)
{
	const uint64_t field_size = 3ULL * WORD, offset_in_field = 2ULL * WORD;
	g_auto(loaded) types = load(module, elffile_section_at(module->file, module->types));

	for (uint64_t at = -types.address % WORD; at < types.bytes.size; at += WORD) {
		uint64_t guard = word_at(types.bytes, at + field_size + offset_in_field);

		if ((guard != 2ULL * WORD && guard != 4ULL * WORD) ||
		    !is_name(&types, word_at(types.bytes, at), "stack") ||
		    !is_name(&types, word_at(types.bytes, at + field_size), "stackguard0"))
			continue;
		for (unsigned i = 0; i < MAX_FIELDS; i++, at += field_size) {
			*offset = word_at(types.bytes, at + offset_in_field) / (guard / WORD / 2);
			if (is_name(&types, word_at(types.bytes, at), "goid"))
				return true;
		}
	}
	return false;
}
