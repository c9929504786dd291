/* The table of Rust. */
#include "dwarf/lang/language.h"

#include <dwarf.h>

#define MAX_NESTING 8
#define MAX_MEMBERS 4

/* A String has its pointer and its length some levels down, and not in every release the same. */
static struct value *find_within(const struct machine *machine, const struct value *object,
				 bool pointer, unsigned depth)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);

	for (size_t i = 0; depth < MAX_NESTING && i < MIN(count, MAX_MEMBERS); i++) {
		g_autoptr(value) part = access_member(machine, object, &members[i]);
		struct value *inner;

		if (pointer ? part->type->kind == TYPE_POINTER
			    : g_strcmp0(members[i].name, "len") == 0)
			return g_steal_pointer(&part);
		if (part->type->kind == TYPE_STRUCT &&
		    (inner = find_within(machine, part, pointer, depth + 1)))
			return inner;
	}
	return NULL;
}

static bool read_sequence(const struct machine *machine, const struct value *object,
			  struct sequence *sequence)
{
	static const char *const texts[] = { "&str", "&mut str", "*const str", "String", NULL };
	const char *name = object->type->name ?: "";

	sequence->is_text =
		g_strv_contains(texts, name) || g_str_has_prefix(name, "alloc::boxed::Box<str,");
	if (language_read_pair(machine, object, "data_ptr", "length", sequence))
		return true;
	if (!sequence->is_text)
		return false;
	sequence->data = find_within(machine, object, true, 0);
	sequence->length = find_within(machine, object, false, 0);
	return sequence->data && sequence->length;
}

/* rustc describes references and boxes as pointers. Only the name tells them from raw ones. */
static enum indexing indexing(struct type *pointer)
{
	const char *name = pointer->name ?: "";

	return name[0] == '&' || g_str_has_prefix(name, "alloc::boxed::Box<") ? INDEXING_TARGET
									      : INDEXING_NEIGHBOURS;
}

const struct language rust_language = {
	.name = "Rust",
	.dwarf_codes = (const uint16_t[]){ DW_LANG_Rust, 0 },
	.debug_advice =
		"build it with rustc -g, or with `debug = true` and no `strip` in Cargo's profile",
	.has_namespaces = true,
	.has_one_definition = true,
	.has_exceptions = true,
	.has_overflow_handler = true,
	.has_counted_text = true,
	.indexing = indexing,
	.read_sequence = read_sequence,
};
