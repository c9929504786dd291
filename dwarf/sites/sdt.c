#include "dwarf/sites/sdt.h"

#include "dwarf/base/cursor.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/sdt_semaphore.h"
#include "dwarf/vars/operand.h"
#include "dwarf/vars/variable.h"

#include <string.h>

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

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

	if (!sdt_semaphore_is_missed(site->binary, marker))
		return;
	if (sdt_semaphore_move_site(&moved, marker) &&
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
		return value_typed(value_unavailable("has a size that probe cannot read"),
				   type_integer(8, false));
	return value_typed(operand_read(binary, has_size ? end + is_float + 1 : text, size),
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
						       : sdt_semaphore_carry_back(site, argument),
			     true);
		at += length;
	}
	return arguments;
}
