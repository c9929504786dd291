/* The table of Rust. */
#include "dwarf/lang/rust_abi.h"
#include "dwarf/lang/rust_library.h"

#include <dwarf.h>
#include <string.h>

/* rustc describes references and boxes as pointers. Only the name tells them from raw ones. */
static enum indexing indexing(struct type *pointer)
{
	const char *name = pointer->name ?: "";

	return name[0] == '&' || g_str_has_prefix(name, "alloc::boxed::Box<") ? INDEXING_TARGET
									      : INDEXING_NEIGHBOURS;
}

static const struct notation parentheses = { "(", ", ", .close = ")" };

/* A struct, a tuple or a variant, as #[derive(Debug)] writes it after the name. */
static struct pretty *fields_of(const struct machine *machine, const struct value *object)
{
	static const struct notation braces = { " { ", ", ", " }", .binder = ": " };
	size_t count;
	const struct member *members = type_members(object->type, &count);
	bool is_tuple = count && g_strcmp0(members[0].name, "__0") == 0;
	struct pretty *fields =
		pretty_members(machine, object, is_tuple ? PRETTY_TUPLE : PRETTY_RECORD,
			       is_tuple ? &parentheses : &braces);

	for (guint i = 0; is_tuple && i < fields->parts->len; i++) {
		struct pretty *field = fields->parts->pdata[i];

		field->name += g_str_has_prefix(field->name, "__") ? strlen("__") : 0;
	}
	return fields;
}

static struct pretty *variant_of(const struct machine *machine, const struct value *object,
				 const struct member *member)
{
	static const struct notation bare = { "", "", .close = "" };
	g_autoptr(value) payload = access_member(machine, object, member);
	g_autoptr(pretty) fields = fields_of(machine, payload);
	struct pretty *variant = pretty_word(member->name);
	bool is_single = fields->kind == PRETTY_TUPLE && fields->parts->len == 1;

	variant->notation = is_single ? &parentheses : &bare;
	if (fields->parts->len)
		pretty_add(variant, member->name,
			   is_single ? g_ptr_array_steal_index(fields->parts, 0)
				     : g_steal_pointer(&fields));
	return variant;
}

static struct pretty *enum_of(const struct machine *machine, const struct value *object)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);
	struct value *discriminant = access_discriminant(machine, object);

	if (!discriminant)
		return count == 1 && members->kind == MEMBER_VARIANT
			       ? variant_of(machine, object, members)
			       : NULL;

	struct pretty *choice = pretty_choice(discriminant);

	for (size_t i = 0; i < count; i++)
		if (members[i].kind == MEMBER_VARIANT)
			pretty_add_case(choice, members[i].discriminant,
					variant_of(machine, object, &members[i]))
				->is_default = members[i].is_default;
	return choice;
}

static struct pretty *prettify(const struct machine *machine, const struct value *object,
			       unsigned depth)
{
	const char *tag = object->type->tag;

	if (object->type->kind == TYPE_OTHER)
		return enum_of(machine, object);
	if (object->type->kind == TYPE_INTEGER && !object->type->size)
		return pretty_new(PRETTY_TUPLE, &parentheses);
	if (object->type->kind != TYPE_STRUCT || !tag)
		return NULL;

	struct pretty *shown = rust_library_prettify(machine, object, depth);

	if (shown)
		return shown;

	g_autofree char *title = g_strndup(tag, strcspn(tag, "<"));

	shown = fields_of(machine, object);
	shown->title = tag[0] == '(' ? NULL : g_intern_string(title);
	return shown;
}

/* Leaves out paths, and the parameters that have their defaults. */
static char *shorten(const char *name)
{
	return language_rewrite(
		name, (const char *const[]){ ", (alloc::alloc::Global|std::[a-z:]*::RandomState)>",
					     ">", "\\w+::(?=\\w)", "", NULL });
}

const struct language rust_language = {
	.name = "Rust",
	.dwarf_codes = (const uint16_t[]){ DW_LANG_Rust, 0 },
	.debug_advice =
		"build it with rustc -g, or with `debug = true` and no `strip` in Cargo's profile",
	.has_namespaces = true,
	.has_one_definition = true,
	.has_exceptions = true,
	.has_moves = true,
	.has_overflow_handler = true,
	.place_parameter = rust_abi_parameter,
	.place_result = rust_abi_result,
	.indexing = indexing,
	.read_sequence = rust_library_sequence,
	.dereference = rust_library_dereference,
	.prettify = prettify,
	.array_notation = &(const struct notation){ "[", ", ", .close = "]" },
	.shorten = shorten,
};
