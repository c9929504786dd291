#include "dwarf/sdt.h"

#include "dwarf/cursor.h"
#include "dwarf/guard.h"
#include "dwarf/location.h"
#include "dwarf/placement.h"
#include "dwarf/variable.h"

#include <string.h>

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"
#define AARCH64_SP 31

static void read_note(struct binary *binary, struct bytes note, GArray *markers)
{
	const struct section *anchor = elffile_section(binary->file, ".stapsdt.base");
	struct cursor cursor = cursor_at(note, 0, binary->machine->big_endian);
	struct marker marker = { .address = cursor_number(&cursor, binary->machine->word_size) };
	uint64_t base = cursor_number(&cursor, binary->machine->word_size);
	/* Prelinking moves everything but the notes. */
	uint64_t shift = anchor && base ? anchor->header.sh_addr - base : 0;

	marker.semaphore = cursor_number(&cursor, binary->machine->word_size);
	marker.provider = cursor_string(&cursor);
	marker.name = cursor_string(&cursor);
	marker.arguments = cursor_string(&cursor);
	marker.address += shift;
	marker.semaphore += marker.semaphore ? shift : 0;
	if (marker.provider && marker.name && marker.arguments &&
	    elffile_is_code(binary->file, marker.address))
		g_array_append_val(markers, marker);
}

GArray *sdt_markers(struct binary *binary)
{
	const struct section *section =
		binary->kind == BINARY_USER ? elffile_section(binary->file, ".note.stapsdt") : NULL;
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GArray *markers = g_array_new(false, false, sizeof(struct marker));
	size_t owner, contents;
	GElf_Nhdr header;

	for (size_t at = 0;
	     data && data->d_buf && (at = gelf_getnote(data, at, &header, &owner, &contents));) {
		const uint8_t *bytes = data->d_buf;

		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			read_note(binary, (struct bytes){ bytes + contents, header.n_descsz },
				  markers);
	}
	return markers;
}

static unsigned count_available(const struct site *site, const struct marker *marker)
{
	g_autoptr(GPtrArray) arguments = sdt_arguments(site, marker);
	unsigned count = 0;

	for (guint i = 0; i < arguments->len; i++)
		count += ((struct variable *)arguments->pdata[i])->value->kind != VALUE_UNAVAILABLE;
	return count;
}

static void allow_for_semaphore(struct site *site, const struct marker *marker, GPtrArray *notes)
{
	struct site moved = *site;

	if (!guard_is_needed(site->binary, marker))
		return;
	if (guard_move_site(&moved, marker) &&
	    count_available(&moved, marker) == count_available(site, marker))
		*site = moved;
	else
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"where the program tests its semaphore, marker %s:%s fires only in processes that already run when it is enabled\n"
				"the kernel cannot raise a semaphore that shares a file page with the RELRO segment; link with -z separate-loadable-segments",
				marker->provider, marker->name));
}

struct site *sdt_site(struct binary *binary, const struct marker *marker, GPtrArray *notes,
		      GError **error)
{
	const uint8_t nop = 0x90;
	struct function *function = function_at(binary, marker->address);
	struct scope *scope =
		function && function->root ? scope_at(function->scopes, marker->address) : NULL;
	struct site *site = site_new(function, scope, SITE_MARKER, marker->address);
	struct bytes code = binary_bytes_at(binary, marker->address);

	site->binary = binary;
	bool is_nop = !machine_is_x86(binary->machine) || (code.size && code.data[0] == nop);

	if (!is_nop)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the note of marker %s:%s does not point at a marker's nop",
			    marker->provider, marker->name);
	if (!is_nop || !placement_settle(site, error)) {
		site_free(site);
		return NULL;
	}
	allow_for_semaphore(site, marker, notes);
	return site;
}

static struct value *unreadable(const char *operand)
{
	return value_unavailable("is at '%s', an operand that probe cannot read", operand);
}

static struct value *register_named(const struct machine *machine, const char *text)
{
	const char *digits = text + strspn(text, "%");
	int number = -1;

	if (machine_is_x86(machine))
		number = insn_x86_register(machine, text);
	else if (machine->id == MACHINE_AARCH64 && g_str_has_prefix(text, "sp"))
		number = AARCH64_SP;
	else if (machine->id != MACHINE_RISCV64 && *digits && strchr("xwr", *digits) &&
		 g_ascii_isdigit(digits[1]))
		number = (int)(g_ascii_strtoull(digits + 1, NULL, 10) & 31);
	if (number < 0)
		return value_unavailable("is in a register that the kernel cannot read");
	if (machine_is_x86(machine) && text[1] && text[2] == 'h')
		return value_bits(value_register(number), 8, 8);
	return value_register(number);
}

static struct value *symbol_address(struct binary *binary, const char *name)
{
	unsigned count;
	const struct symbol *symbol = symtab_named(binary_symtab(binary), name, &count);

	if (count == 1)
		return location_static_address(binary, symbol->address);
	return value_unavailable(count ? "is at '%s', a name that several symbols have"
				       : "is at '%s', which is not in the symbol table",
				 name);
}

/* A sum of numbers and at most one symbol, such as `8+stock`. Moves `text` past it. */
static struct value *read_sum(struct binary *binary, const char **text)
{
	struct value *sum = value_constant(0);

	for (;;) {
		bool is_negative = **text == '-';
		const char *start = *text + (is_negative || **text == '+');
		size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$");
		g_autofree char *term = g_strndup(start, length);

		if (!length)
			return sum;
		sum = value_operate(is_negative ? OP_SUBTRACT : OP_ADD, sum,
				    g_ascii_isdigit(*term)
					    ? value_constant(g_ascii_strtoull(term, NULL, 0))
					    : symbol_address(binary, term));
		*text = start + length;
	}
}

/* `OFFSET(BASE,INDEX,SCALE)`, each part optional. */
static struct value *read_memory(struct binary *binary, const char *operand, unsigned size)
{
	const char *at = operand;
	g_autoptr(value) address = read_sum(binary, &at);

	if (*at && (*at != '(' || !g_str_has_suffix(at, ")")))
		return unreadable(operand);

	g_auto(GStrv) parts = g_strsplit_set(at + (*at == '('), ",)", 4);
	const char *index = parts[0] ? parts[1] : NULL;

	if (parts[0] && parts[0][0] && strcmp(parts[0], "%rip") != 0)
		address = value_operate(OP_ADD, register_named(binary->machine, parts[0]),
					g_steal_pointer(&address));
	if (index && *index)
		address = value_operate(
			OP_ADD, g_steal_pointer(&address),
			value_operate(OP_MULTIPLY, register_named(binary->machine, index),
				      value_constant(parts[2] && parts[2][0]
							     ? g_ascii_strtoull(parts[2], NULL, 10)
							     : 1)));
	return value_load(g_steal_pointer(&address), size);
}

/* Arm's `[BASE, OFFSET]`. */
static struct value *read_bracketed(struct binary *binary, const char *operand, unsigned size)
{
	const char *at = operand + strcspn(operand, ",]");

	at += strspn(at, ", #");

	struct value *offset =
		g_ascii_isalpha(*at) ? register_named(binary->machine, at) : read_sum(binary, &at);
	g_autoptr(value) address =
		value_operate(OP_ADD, register_named(binary->machine, operand + 1), offset);

	return strchr(at, ',') || !g_str_has_suffix(at, "]")
		       ? unreadable(operand)
		       : value_load(g_steal_pointer(&address), size);
}

struct value *sdt_operand(struct binary *binary, const char *operand, unsigned size)
{
	const struct machine *machine = binary->machine;
	bool is_x86 = machine_is_x86(machine);
	const char *at = operand + (*operand == '$' || *operand == '#');

	if (strchr(operand, ':'))
		return value_unavailable("is thread-local, which the kernel cannot fetch");
	/* ppc64 writes registers as bare numbers. */
	if (!*operand || (machine->id == MACHINE_PPC64 && !strchr(operand, '%')))
		return unreadable(operand);
	if (*operand == '[')
		return read_bracketed(binary, operand, size);
	if (*operand == '%' || (!is_x86 && g_ascii_isalpha(*operand)))
		return register_named(machine, operand);
	if (is_x86 ? at == operand : strchr(operand, '(') != NULL)
		return read_memory(binary, operand, size);

	g_autoptr(value) constant = read_sum(binary, &at);

	return *at ? unreadable(operand) : g_steal_pointer(&constant);
}

/* `SIZE@OPERAND`, where a negative size means signed, and an `f` after it floating-point. */
static struct value *read_argument(struct binary *binary, const char *text)
{
	static struct type floats[] = { { .kind = TYPE_FLOAT, .name = "float", .size = 4 },
					{ .kind = TYPE_FLOAT, .name = "double", .size = 8 } };
	char *end;
	int64_t written = g_ascii_strtoll(text, &end, 10);
	bool is_float = *end == 'f';
	bool has_size = end[is_float] == '@';
	uint64_t size = !has_size     ? binary->machine->word_size
			: written < 0 ? -(uint64_t)written
				      : (uint64_t)written;

	if (size != 1 && size != 2 && size != 4 && size != 8)
		return value_typed(unreadable(text), type_integer(8, false));
	return value_typed(sdt_operand(binary, has_size ? end + is_float + 1 : text, size),
			   is_float ? &floats[size == 8]
				    : type_integer(size, has_size && written < 0));
}

GPtrArray *sdt_arguments(const struct site *site, const struct marker *marker)
{
	const unsigned most = 64;
	GPtrArray *arguments = variable_array();

	for (const char *at = marker->arguments;
	     *(at += strspn(at, " ")) && arguments->len < most;) {
		size_t length = strcspn(at, " [");

		if (at[length] == '[')
			length += strcspn(at + length, "]");
		length += strcspn(at + length, " ");

		g_autofree char *text = g_strndup(at, length);
		g_autofree char *name = g_strdup_printf("arg%u", arguments->len + 1);

		struct value *argument = read_argument(site->binary, text);

		variable_add(arguments, name,
			     site->address == site->pc ? argument
						       : guard_carry_back(site, argument),
			     true);
		at += length;
	}
	return arguments;
}
