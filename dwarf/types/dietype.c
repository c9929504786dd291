#include "dwarf/types/dietype.h"

#include "dwarf/names/indexkey.h"
#include "dwarf/types/diearray.h"
#include "dwarf/types/diemembers.h"
#include "dwarf/types/diepassing.h"
#include "dwarf/types/godescriptor.h"
#include "dwarf/types/goshape.h"

#define MAX_DEPTH 64

struct types {
	GPtrArray *all;
	GHashTable *by_die;
	GHashTable *languages; /* of the units that do not say, by their Dwarf_CU */
};

struct source {
	struct binary *binary;
	Dwarf_Die die;
	Dwarf_Die alias; /* the typedef that a struct goes by, if any */
};

static struct type *type_at(struct binary *binary, Dwarf_Die *die, unsigned depth);

static void *types_new(struct binary *binary G_GNUC_UNUSED)
{
	struct types *types = g_new(struct types, 1);

	*types = (struct types){ type_array(), g_hash_table_new(NULL, NULL),
				 g_hash_table_new(NULL, NULL) };
	return types;
}

static void types_free(void *data)
{
	struct types *types = data;

	g_hash_table_unref(types->by_die);
	g_hash_table_unref(types->languages);
	g_ptr_array_unref(types->all);
	g_free(types);
}

static struct types *types_of(struct binary *binary)
{
	return binary_part(binary, types_new, types_free);
}

static const struct language *language_of(struct binary *binary, Dwarf_Die *die)
{
	return g_hash_table_lookup(types_of(binary)->languages, die->cu) ?: die_language(die);
}

/* dwz moves types to partial units, which have no language but that of whoever refers to them. */
static void pass_language(struct binary *binary, Dwarf_Die *referrer, Dwarf_Die *die)
{
	Dwarf_Die unit;

	if (referrer->cu == die->cu || !dwarf_diecu(die, &unit, NULL, NULL) ||
	    dwarf_hasattr(&unit, DW_AT_language))
		return;

	const struct language *language = language_of(binary, referrer);

	if (language != &c_language)
		g_hash_table_insert(types_of(binary)->languages, die->cu, (void *)language);
}

static struct type *new_type(struct binary *binary, enum type_kind kind, uint64_t size,
			     const char *name)
{
	struct type *type = type_new(types_of(binary)->all, kind, size);

	type->name = g_strdup(name);
	return type;
}

static void expand_later(struct type *type, struct binary *binary, Dwarf_Die *die,
			 void (*expand)(struct type *))
{
	type->expand = expand;
	type->source =
		g_memdup2(&(struct source){ .binary = binary, .die = *die }, sizeof(struct source));
}

static struct type *type_below(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	static struct type nothing = { .kind = TYPE_VOID, .name = "void" };
	Dwarf_Die type;

	if (!die_follow(die, DW_AT_type, &type))
		return &nothing;
	pass_language(binary, die, &type);
	return type_at(binary, &type, depth + 1);
}

static struct type *copy_type(struct binary *binary, const struct type *original)
{
	struct type *type = new_type(binary, original->kind, original->size, NULL);

	*type = *original;
	type->name = g_strdup(original->name);
	type->source = original->source ? g_memdup2(original->source, sizeof(struct source)) : NULL;
	type->members = original->members ? g_array_ref(original->members) : NULL;
	type->enumerators = original->enumerators ? g_array_ref(original->enumerators) : NULL;
	return type;
}

static bool has_other_byte_order(const struct binary *binary, Dwarf_Die *die)
{
	return die_number(die, DW_AT_endianity) ==
	       (binary->machine->big_endian ? DW_END_little : DW_END_big);
}

/* The same type, or array of it, in the other byte order. */
static struct type *swapped(struct binary *binary, const struct type *original)
{
	struct type *type = copy_type(binary, original);

	if (type->kind == TYPE_ARRAY)
		type->target = swapped(binary, type->target);
	else
		type->is_swapped = type->kind != TYPE_STRUCT;
	return type;
}

struct type *dietype_of(struct binary *binary, Dwarf_Die *die)
{
	struct type *type = type_below(binary, die, 0);

	return has_other_byte_order(binary, die) ? swapped(binary, type) : type;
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

static const struct type *innermost_element(const struct type *type)
{
	while (type->kind == TYPE_ARRAY)
		type = type->target;
	return type;
}

/*
 * In a struct with scalar_storage_order, gcc before 14 marks the numbers with DW_AT_endianity but
 * not the enums, which it swaps all the same.
 */
static void swap_enums(struct binary *binary, GArray *members)
{
	struct member *all = (struct member *)members->data;
	bool has_swapped = false;

	for (guint i = 0; i < members->len; i++)
		has_swapped |= innermost_element(all[i].type)->is_swapped;
	for (guint i = 0; has_swapped && i < members->len; i++)
		if (innermost_element(all[i].type)->kind == TYPE_ENUM)
			all[i].type = swapped(binary, all[i].type);
}

/* A slice's pointer leads to many elements, but Go gives it the type of a pointer to one. */
static void mark_element_pointer(struct binary *binary, struct type *type)
{
	g_autoptr(value) any = value_typed(value_constant(0), type);
	g_auto(sequence) slice = { 0 };
	struct member *first = (struct member *)type->members->data;

	if (type->members->len && first->type->kind == TYPE_POINTER &&
	    language_sequence(binary->machine, any, &slice) && slice.data->type == first->type) {
		first->type = copy_type(binary, first->type);
		first->type->language = NULL;
	}
}

static void expand_struct(struct type *type)
{
	struct source *source = type->source;

	type->members =
		diemembers_read(source->binary, &source->die, type->kind == TYPE_OTHER, dietype_of);
	swap_enums(source->binary, type->members);
	mark_element_pointer(source->binary, type);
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
	bool may_differ = !language_of(binary, declaration)->has_one_definition;
	size_t length;
	unsigned found = 0;

	if (!name)
		return false;

	const char *start = indexkey_find(name, &length);
	g_autofree char *key = g_strndup(start, length);
	g_autofree char *qualified = die_qualified_name(binary, declaration);
	g_autoptr(GArray) refs = index_types(debuginfo_index(binary->debuginfo), key);

	for (guint i = 0; i < refs->len; i++) {
		Dwarf_Die die;

		if (!debuginfo_die(binary->debuginfo, g_array_index(refs, die_ref, i), &die) ||
		    g_strcmp0(die_name(&die), name) != 0)
			continue;

		g_autofree char *other = die_qualified_name(binary, &die);

		/* In C, two files may each have their own struct of one name. */
		if (g_strcmp0(other, qualified) == 0 && (may_differ || !found)) {
			pass_language(binary, declaration, &die);
			*definition = die;
			found++;
		}
	}
	return found == 1;
}

static char *full_name(const struct type *type, bool of_definition)
{
	struct source *source = type->source;

	return die_everyday_name(source->binary, of_definition || !source->alias.addr
							 ? &source->die
							 : &source->alias);
}

static struct type *template_parameter(const struct type *type, unsigned position)
{
	struct source *source = type->source;

	die_for_each_child(child, &source->die)
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter && !position--)
			return dietype_of(source->binary, &child);
	return NULL;
}

static struct type *find_descriptor(const struct type *type, const char *name, uint64_t *address)
{
	struct source *source = type->source;
	Dwarf_Die die;

	return godescriptor_find(source->binary, &source->die, name, &die, address)
		       ? type_at(source->binary, &die, 0)
		       : NULL;
}

static char *descriptor_name(struct type *type, uint64_t address)
{
	return godescriptor_name(((struct source *)type->source)->binary, type, address);
}

static struct type *read_struct(struct binary *binary, Dwarf_Die *die)
{
	static const struct type_details details = { full_name, template_parameter, find_descriptor,
						     descriptor_name };
	const struct language *language = language_of(binary, die);
	Dwarf_Die definition = *die;
	bool is_opaque =
		dwarf_hasattr(die, DW_AT_declaration) && !find_definition(binary, die, &definition);
	struct type *type =
		new_type(binary, TYPE_STRUCT,
			 is_opaque ? 0 : die_number(&definition, DW_AT_byte_size), NULL);
	const char *keyword = dwarf_tag(die) == DW_TAG_union_type   ? "union "
			      : dwarf_tag(die) == DW_TAG_class_type ? ""
								    : "struct ";

	if (!language->has_type_keywords && diemembers_has_variants(&definition))
		type->kind = TYPE_OTHER;
	type->is_opaque = is_opaque;
	type->alignment = die_number(&definition, DW_AT_alignment);
	type->language = language;
	type->tag = die_name(die);
	type->details = &details;
	type->name = g_strconcat(language->has_type_keywords ? keyword : "", die_name(die), NULL);
	type->passing = is_opaque			   ? PASSING_UNKNOWN
			: language->has_nontrivial_classes ? diepassing_of(&definition)
							   : PASSING_PLAIN;
	expand_later(type, binary, &definition, is_opaque ? NULL : expand_struct);
	return type;
}

static bool is_wide_char(const struct type *type)
{
	return type->kind == TYPE_INTEGER && (type->size == 2 || type->size == 4) &&
	       insn_is_listed(type->name, "wchar_t char16_t char32_t");
}

static struct type *read_base(struct binary *binary, Dwarf_Die *die)
{
	uint64_t encoding = die_number(die, DW_AT_encoding);
	struct type *type = new_type(binary, TYPE_INTEGER, die_number(die, DW_AT_byte_size),
				     die_name(die) ?: "?");

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
	type->is_wide_char = is_wide_char(type);
	type->is_swapped = has_other_byte_order(binary, die);
	/* Rust's `()`, which only its language can show. */
	type->language = type->size ? NULL : language_of(binary, die);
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
	type->is_swapped = base->is_swapped || has_other_byte_order(binary, die);
	expand_later(type, binary, die, expand_enum);
	return type;
}

static struct type *read_pointer(struct binary *binary, Dwarf_Die *die, enum type_kind kind)
{
	struct type *type = new_type(binary, kind, binary->machine->word_size, die_name(die));

	type->language = language_of(binary, die);
	expand_later(type, binary, die, expand_pointer);
	return type;
}

static struct type *read_typedef(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
	struct type *meant = type_below(binary, die, depth);
	const char *name = die_name(die) ?: "?";
	Dwarf_Die actual;

	if (g_str_has_prefix(name, ".param"))
		return goshape_resolve(binary, die, &actual) ? type_at(binary, &actual, depth + 1)
							     : meant;

	struct type *type = goshape_is_pointer(name)
				    ? new_type(binary, TYPE_POINTER, meant->size, NULL)
				    : copy_type(binary, meant);

	g_free(type->name);
	type->name = g_strdup(name);
	type->is_wide_char |= is_wide_char(type);
	if (type->details && type->source)
		((struct source *)type->source)->alias = *die;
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
		return diearray_read(types_of(binary)->all, die, language_of(binary, die),
				     type_below(binary, die, depth));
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
		return new_type(binary,
				language_of(binary, die)->has_function_values ? TYPE_POINTER
									      : TYPE_FUNCTION,
				die_number(die, DW_AT_byte_size),
				die_name(die) ?: "(function_type)");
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

struct type *dietype_at(struct binary *binary, Dwarf_Die *die, Dwarf_Die *user)
{
	if (user)
		pass_language(binary, user, die);
	return type_at(binary, die, 0);
}
