#include "dwarf/types/dietype.h"

#include "dwarf/names/indexkey.h"

#include <string.h>

#define MAX_DEPTH 64
#define MAX_RANK 32
#define MAX_TYPE_SIZE (1ULL << 48)

struct types {
	GPtrArray *all;
	GHashTable *by_die;
};

struct source {
	struct binary *binary;
	Dwarf_Die die;
};

static struct type *type_at(struct binary *binary, Dwarf_Die *die, unsigned depth);

static void *types_new(struct binary *binary G_GNUC_UNUSED)
{
	struct types *types = g_new(struct types, 1);

	*types = (struct types){ type_array(), g_hash_table_new(NULL, NULL) };
	return types;
}

static void types_free(void *data)
{
	struct types *types = data;

	g_hash_table_unref(types->by_die);
	g_ptr_array_unref(types->all);
	g_free(types);
}

static struct types *types_of(struct binary *binary)
{
	return binary_part(binary, types_new, types_free);
}

static struct type *new_type(struct binary *binary, enum type_kind kind, uint64_t size,
			     const char *name)
{
	struct type *type = type_new(types_of(binary)->all, kind, size < MAX_TYPE_SIZE ? size : 0);

	type->name = g_strdup(name);
	return type;
}

static void expand_later(struct type *type, struct binary *binary, Dwarf_Die *die,
			 void (*expand)(struct type *))
{
	type->expand = expand;
	type->source = g_memdup2(&(struct source){ binary, *die }, sizeof(struct source));
}

static struct type *type_below(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	static struct type nothing = { .kind = TYPE_VOID, .name = "void" };
	Dwarf_Die type;

	return die_follow(die, DW_AT_type, &type) ? type_at(binary, &type, depth + 1) : &nothing;
}

struct type *dietype_of(struct binary *binary, Dwarf_Die *die)
{
	return type_below(binary, die, 0);
}

static void expand_pointer(struct type *type)
{
	struct source *source = type->source;

	type->target = dietype_of(source->binary, &source->die);
}

static void expand_enum(struct type *type)
{
	struct source *source = type->source;

	type->enumerators = g_array_new(false, false, sizeof(struct enumerator));
	die_for_each_child(child, &source->die) {
		struct enumerator each = { die_name(&child),
					   die_number(&child, DW_AT_const_value) };

		if (each.name && dwarf_tag(&child) == DW_TAG_enumerator)
			g_array_append_val(type->enumerators, each);
	}
}

static bool read_byte_offset(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	/* libdw gives a plain number as this operation, too. */
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops[0].atom != DW_OP_plus_uconst)
		return dwarf_whatform(&attribute) == DW_FORM_implicit_const &&
		       dwarf_formudata(&attribute, offset) == 0;
	*offset = ops[0].number;
	return true;
}

static uint64_t bit_offset_of(struct binary *binary, Dwarf_Die *die, const struct member *member,
			      uint64_t byte_offset)
{
	if (dwarf_hasattr(die, DW_AT_data_bit_offset))
		return die_number(die, DW_AT_data_bit_offset);
	if (!dwarf_hasattr(die, DW_AT_bit_offset))
		return 8 * byte_offset;

	/* The older form counts from the top of a storage unit, and is negative when packed. */
	uint64_t from_top = die_number(die, DW_AT_bit_offset);
	uint64_t unit = 8 * (die_number(die, DW_AT_byte_size) ?: member->type->size);

	return 8 * byte_offset +
	       (binary->machine->big_endian ? from_top : unit - from_top - member->bit_size);
}

static void expand_struct(struct type *type)
{
	struct source *source = type->source;

	type->members = g_array_new(false, false, sizeof(struct member));
	die_for_each_child(child, &source->die) {
		int tag = dwarf_tag(&child);
		uint64_t byte_offset;

		if (tag != DW_TAG_member && tag != DW_TAG_inheritance && tag != DW_TAG_variable)
			continue;

		struct member member = { .kind = tag == DW_TAG_inheritance ? MEMBER_BASE
									   : MEMBER_FIELD,
					 .name = die_name(&child),
					 .type = dietype_of(source->binary, &child),
					 .bit_size = MIN(die_number(&child, DW_AT_bit_size), 128),
					 .origin = child.addr };

		if (tag == DW_TAG_variable || die_flag(&child, DW_AT_declaration))
			member.kind = MEMBER_STATIC;
		else if (!read_byte_offset(&child, &byte_offset))
			member.kind = MEMBER_VIRTUAL_BASE;
		else
			member.bit_offset =
				bit_offset_of(source->binary, &child, &member, byte_offset);
		g_array_append_val(type->members, member);
	}
}

bool dietype_member_die(struct type *type, const struct member *member, Dwarf_Die *die)
{
	die_for_each_child(child, &((struct source *)type->source)->die) {
		if (child.addr == member->origin) {
			*die = child;
			return true;
		}
	}
	return false;
}

/* Compilers describe a class once, where its vtable or constructor is, and declare it elsewhere. */
static bool find_definition(struct binary *binary, Dwarf_Die *declaration, Dwarf_Die *definition)
{
	const char *name = die_name(declaration);
	bool may_differ = !die_language(declaration)->has_one_definition;
	size_t length;
	unsigned found = 0;

	if (!name)
		return false;

	const char *start = indexkey_find(name, &length);
	g_autofree char *key = g_strndup(start, length);
	g_autofree char *qualified = die_qualified_name(declaration);
	g_autoptr(GArray) refs = index_types(debuginfo_index(binary->debuginfo), key);

	for (guint i = 0; i < refs->len; i++) {
		Dwarf_Die die;

		if (!debuginfo_die(binary->debuginfo, g_array_index(refs, die_ref, i), &die) ||
		    g_strcmp0(die_name(&die), name) != 0)
			continue;

		g_autofree char *other = die_qualified_name(&die);

		/* In C, two files may each have their own struct of one name. */
		if (g_strcmp0(other, qualified) == 0 && (may_differ || !found)) {
			*definition = die;
			found++;
		}
	}
	return found == 1;
}

static bool may_copy(Dwarf_Die *constructor)
{
	Dwarf_Die type;

	if (dwarf_hasattr(constructor, DW_AT_defaulted))
		return false;
	die_for_each_child(child, constructor)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    !die_flag(&child, DW_AT_artificial))
			return die_follow(&child, DW_AT_type, &type) &&
			       (dwarf_tag(&type) == DW_TAG_reference_type ||
				dwarf_tag(&type) == DW_TAG_rvalue_reference_type);
	return false;
}

/* A Rust enum has no members of its own, and must not pass for an empty struct. */
static bool has_variants(Dwarf_Die *die)
{
	die_for_each_child(child, die)
		if (dwarf_tag(&child) == DW_TAG_variant_part)
			return true;
	return false;
}

static enum type_passing passing_of(Dwarf_Die *die)
{
	const char *name = die_name(die);
	enum type_passing passing = PASSING_PLAIN;

	if (dwarf_hasattr(die, DW_AT_calling_convention))
		return die_number(die, DW_AT_calling_convention) == DW_CC_pass_by_reference
			       ? PASSING_BY_ADDRESS
			       : PASSING_PLAIN;
	/* gcc does not say. A destructor or a vtable decides it, and a copy constructor might. */
	die_for_each_child(child, die) {
		const char *part = die_name(&child) ?: "";

		if (g_str_has_prefix(part, "_vptr") ||
		    (part[0] == '~' && !dwarf_hasattr(&child, DW_AT_defaulted)))
			return PASSING_BY_ADDRESS;
		if (dwarf_tag(&child) == DW_TAG_subprogram && *part && name &&
		    g_str_has_prefix(name, part) && may_copy(&child))
			passing = PASSING_UNKNOWN;
	}
	return passing;
}

static struct type *read_struct(struct binary *binary, Dwarf_Die *die)
{
	const struct language *language = die_language(die);
	Dwarf_Die definition = *die;
	bool is_opaque =
		dwarf_hasattr(die, DW_AT_declaration) && !find_definition(binary, die, &definition);
	struct type *type =
		new_type(binary, TYPE_STRUCT,
			 is_opaque ? 0 : die_number(&definition, DW_AT_byte_size), NULL);
	const char *keyword = dwarf_tag(die) == DW_TAG_union_type   ? "union "
			      : dwarf_tag(die) == DW_TAG_class_type ? ""
								    : "struct ";

	if (!language->has_type_keywords && has_variants(&definition))
		type->kind = TYPE_OTHER;
	type->is_opaque = is_opaque;
	type->language = language;
	type->name = g_strconcat(language->has_type_keywords ? keyword : "", die_name(die), NULL);
	type->passing = is_opaque			   ? PASSING_UNKNOWN
			: language->has_nontrivial_classes ? passing_of(&definition)
							   : PASSING_PLAIN;
	expand_later(type, binary, &definition, is_opaque ? NULL : expand_struct);
	return type;
}

static uint64_t element_count(Dwarf_Die *subrange)
{
	Dwarf_Attribute attribute;
	Dwarf_Word bound;

	if (dwarf_formudata(dwarf_attr(subrange, DW_AT_upper_bound, &attribute), &bound) == 0)
		return bound + 1;
	return die_number(subrange, DW_AT_count);
}

static struct type *read_array(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	struct type *type = type_below(binary, die, depth);
	uint64_t counts[MAX_RANK] = { 0 };
	unsigned rank = 0;

	die_for_each_child(child, die)
		if (dwarf_tag(&child) == DW_TAG_subrange_type && rank < MAX_RANK)
			counts[rank++] = element_count(&child);
	for (rank = MAX(rank, 1); rank--;) {
		struct type *element = type;
		uint64_t size;

		if (!g_uint64_checked_mul(&size, counts[rank], element->size))
			size = 0;
		type = new_type(binary, TYPE_ARRAY, size, NULL);
		type->count = counts[rank];
		type->target = element;
	}
	type->passing = die_flag(die, DW_AT_GNU_vector) ? PASSING_UNKNOWN : PASSING_PLAIN;
	return type;
}

static struct type *read_base(struct binary *binary, Dwarf_Die *die)
{
	uint64_t encoding = die_number(die, DW_AT_encoding);
	struct type *type = new_type(binary, TYPE_INTEGER, die_number(die, DW_AT_byte_size),
				     die_name(die) ?: "?");

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
	if (encoding == DW_ATE_boolean)
		type->kind = TYPE_BOOL;
	else if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
	else if (encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float)
		type->kind = TYPE_OTHER;
	return type;
}

static struct type *read_enum(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	const struct type *base = type_below(binary, die, depth);
	struct type *type =
		new_type(binary, TYPE_ENUM, die_number(die, DW_AT_byte_size) ?: base->size, NULL);

	type->name = g_strconcat("enum ", die_name(die), NULL);
	type->is_signed = base->is_signed || die_number(die, DW_AT_encoding) == DW_ATE_signed;
	expand_later(type, binary, die, expand_enum);
	return type;
}

static struct type *read_pointer(struct binary *binary, Dwarf_Die *die, enum type_kind kind)
{
	struct type *type = new_type(binary, kind, binary->machine->word_size, die_name(die));

	expand_later(type, binary, die, expand_pointer);
	return type;
}

static struct type *read_typedef(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	const struct type *named = type_below(binary, die, depth);
	struct type *type = new_type(binary, named->kind, named->size, NULL);

	*type = *named;
	type->name = g_strdup(die_name(die) ?: "?");
	type->source = named->source ? g_memdup2(named->source, sizeof(struct source)) : NULL;
	type->members = named->members ? g_array_ref(named->members) : NULL;
	type->enumerators = named->enumerators ? g_array_ref(named->enumerators) : NULL;
	return type;
}

static struct type *read_type(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Die in_type_unit;

	if (depth > MAX_DEPTH)
		return new_type(binary, TYPE_OTHER, 0, "?");
	if (dwarf_hasattr(die, DW_AT_signature) && die_follow(die, DW_AT_signature, &in_type_unit))
		return type_at(binary, &in_type_unit, depth + 1);
	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		return read_base(binary, die);
	case DW_TAG_enumeration_type:
		return read_enum(binary, die, depth);
	case DW_TAG_pointer_type:
		return read_pointer(binary, die, TYPE_POINTER);
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return read_pointer(binary, die, TYPE_REFERENCE);
	case DW_TAG_array_type:
		return read_array(binary, die, depth);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return read_struct(binary, die);
	case DW_TAG_typedef:
		return read_typedef(binary, die, depth);
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return type_below(binary, die, depth);
	case DW_TAG_subroutine_type:
		/* Go's function values are pointers, and say so by having a size. */
		return new_type(
			binary,
			die_language(die)->has_function_values ? TYPE_POINTER : TYPE_FUNCTION,
			die_number(die, DW_AT_byte_size), die_name(die) ?: "(function_type)");
	default:
		return new_type(binary, TYPE_OTHER, die_number(die, DW_AT_byte_size),
				die_name(die) ?: "(unknown_type)");
	}
}

static struct type *type_at(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	GHashTable *by_die = types_of(binary)->by_die;
	struct type *type = g_hash_table_lookup(by_die, die->addr);

	if (!type) {
		type = read_type(binary, die, depth);
		g_hash_table_insert(by_die, die->addr, type);
	}
	return type;
}

struct type *dietype_at(struct binary *binary, Dwarf_Die *die)
{
	return type_at(binary, die, 0);
}
