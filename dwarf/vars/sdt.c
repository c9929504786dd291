#include "dwarf/vars/sdt.h"

#include "dwarf/sites/placement.h"
#include "dwarf/sites/sdt_semaphore.h"
#include "dwarf/vars/operand.h"
#include "dwarf/vars/variable.h"

#include <string.h>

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
	struct bytes nop = binary->machine->marker_nop;
	struct function *function = function_at(binary, marker->address);
	struct scope *scope =
		function && function->root ? scope_at(function->scopes, marker->address) : NULL;
	struct site *site = site_new(function, scope, SITE_MARKER, marker->address);
	struct bytes code = binary_bytes_at(binary, marker->address);

	site->binary = binary;
	bool is_nop =
		!nop.size || (code.size >= nop.size && memcmp(code.data, nop.data, nop.size) == 0);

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

static bool depends_on(struct binary *binary, const struct value *value, const struct insn *insn)
{
	struct site passed = { .binary = binary };

	placement_step_back(&passed, insn);
	return placement_disturbs(&passed, value);
}

/* What a plain move puts in its register, where that covers the argument. Else NULL. */
static struct value *source_of(struct binary *binary, const struct insn *insn, uint64_t size)
{
	struct range range = { insn->address, insn->address + insn->size };
	g_autoptr(GArray) ranges =
		g_array_append_val(g_array_new(false, false, sizeof(range)), range);
	bool by_objdump;
	g_autoptr(GArray) decoded = decode_ranges(
		binary, ranges, &(struct decode_options){ .with_text = true }, &by_objdump, NULL);
	const char *text = decoded ? g_array_index(decoded, struct insn, 0).text : "";
	unsigned moved = g_str_has_prefix(text, "movq ")   ? 8
			 : g_str_has_prefix(text, "movl ") ? 4
							   : 0;

	if (moved < size || !strchr(text, ','))
		return NULL;
	if (strstr(text, "(%rip)"))
		return value_load(value_address(insn->reference), moved);

	g_auto(GStrv) words = g_strsplit(text + strlen("movq "), " ", -1);
	g_autofree char *operands = g_strjoinv("", words);

	*strrchr(operands, ',') = '\0';
	return operand_read(binary, operands, moved);
}

/* Takes over an argument's value at the marker, and returns it as it is at the moved site. */
static struct value *carry_back(const struct site *site, struct value *argument)
{
	g_autoptr(GArray) path = sdt_semaphore_path(site);
	struct type *type = argument->type;

	for (guint i = 0; i < path->len; i++) {
		const struct insn *insn =
			cfg_insn(function_cfg(site->function), g_array_index(path, guint, i));

		if (!depends_on(site->binary, argument, insn))
			continue;

		g_autoptr(value) later = argument;

		argument =
			(later->kind == VALUE_REGISTER ? source_of(site->binary, insn, type->size)
						       : NULL)
				?: value_unavailable(
					   "is computed only once the semaphore is raised");
	}
	return value_typed(argument, type);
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
			     site->address == site->pc ? argument : carry_back(site, argument),
			     true);
		at += length;
	}
	return arguments;
}
