#include "dwarf/types/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#define MAX_DEPTH 64

struct reader {
	struct btf *base, *btf; /* `btf` is NULL when it cannot be read */
	unsigned word_size;
	GPtrArray *types;
	GHashTable *by_id;
	GHashTable
		*prototypes; /* function name -> id of its prototype; 0 if several have the name */
};

struct source {
	struct reader *reader;
	uint32_t id;
};

static const char *name_at(const struct reader *reader, uint32_t offset)
{
	return btf__name_by_offset(reader->btf, offset) ?: "";
}

static void index_functions_of(struct reader *reader)
{
	for (uint32_t id = reader->base ? btf__type_cnt(reader->base) : 1;
	     id < btf__type_cnt(reader->btf); id++) {
		const struct btf_type *raw = btf__type_by_id(reader->btf, id);
		char *name = btf_is_func(raw) ? (char *)name_at(reader, raw->name_off) : NULL;

		if (name)
			g_hash_table_insert(reader->prototypes, name,
					    g_hash_table_contains(reader->prototypes, name)
						    ? NULL
						    : GUINT_TO_POINTER(raw->type));
	}
}

static void *reader_new(struct binary *binary)
{
	struct reader *reader = g_new0(struct reader, 1);

	libbpf_set_print(NULL);
	reader->word_size = binary->machine->word_size;
	reader->types = type_array();
	reader->by_id = g_hash_table_new(NULL, NULL);
	reader->prototypes = g_hash_table_new(g_str_hash, g_str_equal);
	reader->base = binary->base_btf_path ? btf__parse_raw(binary->base_btf_path) : NULL;
	if (reader->base || !binary->base_btf_path)
		reader->btf = btf__parse_raw_split(binary->btf_path, reader->base);
	if (reader->btf)
		index_functions_of(reader);
	return reader;
}

static void reader_free(void *data)
{
	struct reader *reader = data;

	g_hash_table_unref(reader->prototypes);
	g_hash_table_unref(reader->by_id);
	g_ptr_array_unref(reader->types);
	btf__free(reader->btf);
	btf__free(reader->base);
	g_free(reader);
}

static struct type *type_of(struct reader *reader, uint32_t id, unsigned depth);

static void read_members(struct reader *reader, const struct btf_type *raw, struct type *type)
{
	type->members = g_array_new(false, false, sizeof(struct member));
	for (uint16_t i = 0; i < btf_vlen(raw); i++) {
		const char *name = name_at(reader, btf_members(raw)[i].name_off);
		struct member member = { .name = *name ? name : NULL,
					 .type = type_of(reader, btf_members(raw)[i].type, 0),
					 .bit_offset = btf_member_bit_offset(raw, i),
					 .bit_size = btf_member_bitfield_size(raw, i) };

		g_array_append_val(type->members, member);
	}
}

static void read_enumerators(struct reader *reader, const struct btf_type *raw, struct type *type)
{
	type->enumerators = g_array_new(false, false, sizeof(struct enumerator));
	for (uint16_t i = 0; i < btf_vlen(raw); i++) {
		struct enumerator each = {
			name_at(reader, btf_is_enum(raw) ? btf_enum(raw)[i].name_off
							 : btf_enum64(raw)[i].name_off),
			btf_is_enum(raw) ? (uint64_t)btf_enum(raw)[i].val
					 : btf_enum64_value(&btf_enum64(raw)[i]),
		};

		g_array_append_val(type->enumerators, each);
	}
}

static void expand(struct type *type)
{
	const struct source *source = type->source;
	const struct btf_type *raw = btf__type_by_id(source->reader->btf, source->id);

	if (btf_is_ptr(raw))
		type->target = type_of(source->reader, raw->type, 0);
	else if (btf_is_composite(raw))
		read_members(source->reader, raw, type);
	else if (btf_is_any_enum(raw))
		read_enumerators(source->reader, raw, type);
}

static void describe(struct reader *reader, const struct btf_type *raw, struct type *type,
		     unsigned depth)
{
	const char *name = name_at(reader, raw->name_off);

	if (btf_is_int(raw)) {
		type->kind = btf_int_encoding(raw) & BTF_INT_BOOL ? TYPE_BOOL : TYPE_INTEGER;
		type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
		type->is_char = type->kind == TYPE_INTEGER && raw->size == 1;
		type->name = g_strdup(name);
	} else if (btf_is_ptr(raw)) {
		type->kind = TYPE_POINTER;
		type->size = reader->word_size;
	} else if (btf_is_array(raw)) {
		type->kind = TYPE_ARRAY;
		type->count = btf_array(raw)->nelems;
		type->target = type_of(reader, btf_array(raw)->type, depth + 1);
	} else if (btf_is_composite(raw) || btf_is_fwd(raw)) {
		type->kind = TYPE_STRUCT;
		type->is_opaque = btf_is_fwd(raw);
		type->name = g_strconcat(btf_is_union(raw) ? "union " : "struct ", name, NULL);
	} else if (btf_is_any_enum(raw)) {
		type->kind = TYPE_ENUM;
		type->is_signed = btf_kflag(raw);
		type->name = g_strconcat("enum ", name, NULL);
	} else {
		type->kind = btf_is_float(raw)	      ? TYPE_FLOAT
			     : btf_is_func_proto(raw) ? TYPE_FUNCTION
			     : btf_is_void(raw)	      ? TYPE_VOID
						      : TYPE_OTHER;
		type->name = g_strdup(btf_is_void(raw) ? "void" : *name ? name : "(function_type)");
	}
}

static struct type *type_of(struct reader *reader, uint32_t id, unsigned depth)
{
	struct type *type = g_hash_table_lookup(reader->by_id, GUINT_TO_POINTER(id));
	const char *alias = NULL;
	uint32_t resolved = id;
	const struct btf_type *raw;

	if (type)
		return type;
	for (; (raw = btf__type_by_id(reader->btf, resolved)) && depth < MAX_DEPTH &&
	       (btf_is_mod(raw) || btf_is_typedef(raw));
	     depth++) {
		if (btf_is_typedef(raw) && !alias)
			alias = name_at(reader, raw->name_off);
		resolved = raw->type;
	}
	type = type_new(reader->types, TYPE_OTHER, MAX(btf__resolve_size(reader->btf, id), 0));
	g_hash_table_insert(reader->by_id, GUINT_TO_POINTER(id), type);
	if (!raw || depth >= MAX_DEPTH)
		return type;
	describe(reader, raw, type, depth);
	type->expand = expand;
	type->source = g_memdup2(&(struct source){ reader, resolved }, sizeof(struct source));
	if (alias) {
		g_free(type->name);
		type->name = g_strdup(alias);
	}
	return type;
}

static const struct btf_type *prototype_of(const struct function *function, const char *alias,
					   struct reader **reader, GError **error)
{
	const struct symbol *symbol = function->symbol;
	unsigned count = 0;

	*reader = binary_part(function->binary, reader_new, reader_free);
	if (symbol)
		symtab_named(binary_symtab(function->binary), symbol->name, &count);

	/* An alias has the code, and so the parameters, of the name that BTF knows. */
	uint32_t id =
		symbol ? GPOINTER_TO_UINT(
				 g_hash_table_lookup((*reader)->prototypes, symbol->name)
					 ?: g_hash_table_lookup((*reader)->prototypes, alias ?: ""))
		       : 0;
	const struct btf_type *prototype = id ? btf__type_by_id((*reader)->btf, id) : NULL;
	const char *no_btf =
		function->binary->kind == BINARY_MODULE
			? "the module has no BTF that can be read; none has before Linux 5.11"
			: "the kernel has no BTF that can be read";
	const char *why =
		!(*reader)->btf ? no_btf
		: function->role != ROLE_FUNCTION
			? "it is an optimised clone, whose arguments need not be where BTF says"
		: count > 1 ? "several functions have that name, and BTF does not tell them apart"
		: !prototype || !btf_is_func_proto(prototype) ? "BTF does not describe it"
							      : NULL;
	g_autoptr(GError) no_dwarf = NULL;

	if (!why)
		return prototype;
	binary_debuginfo(function->binary, &no_dwarf);
	g_set_error(error, FAILURE, FAILURE_REFUSED, "the variables of '%s' are unknown: %s\n%s",
		    symbol ? symbol->name : "?", why, no_dwarf ? no_dwarf->message : "");
	return NULL;
}

bool btf_prototype(const struct function *function, const char *alias, struct prototype *prototype,
		   GError **error)
{
	struct reader *reader;
	const struct btf_type *raw = prototype_of(function, alias, &reader, error);

	if (!raw)
		return false;
	*prototype = (struct prototype){ type_of(reader, raw->type, 0), g_ptr_array_new(),
					 g_ptr_array_new() };
	for (uint16_t i = 0; i < btf_vlen(raw) && btf_params(raw)[i].type; i++) {
		g_ptr_array_add(prototype->names,
				(char *)name_at(reader, btf_params(raw)[i].name_off));
		g_ptr_array_add(prototype->types, type_of(reader, btf_params(raw)[i].type, 0));
	}
	return true;
}

struct type *btf_type_named(struct binary *binary, const char *keyword, const char *name)
{
	static const struct {
		const char *keyword;
		uint32_t kind;
	} kinds[] = { { "", BTF_KIND_TYPEDEF },
		      { "struct", BTF_KIND_STRUCT },
		      { "union", BTF_KIND_UNION },
		      { "enum", BTF_KIND_ENUM },
		      { "enum", BTF_KIND_ENUM64 } };
	struct reader *reader = binary_part(binary, reader_new, reader_free);

	for (size_t i = 0; reader->btf && i < G_N_ELEMENTS(kinds); i++) {
		int id = keyword && !g_str_equal(keyword, kinds[i].keyword)
				 ? -1
				 : btf__find_by_name_kind(reader->btf, name, kinds[i].kind);

		if (id > 0)
			return type_of(reader, id, 0);
	}
	return NULL;
}

struct type *btf_enumeration_with(struct binary *binary, const char *name)
{
	struct reader *reader = binary_part(binary, reader_new, reader_free);

	for (uint32_t id = 1; reader->btf && id < btf__type_cnt(reader->btf); id++)
		if (btf_is_any_enum(btf__type_by_id(reader->btf, id)) &&
		    type_enumerator_named(type_of(reader, id, 0), name))
			return type_of(reader, id, 0);
	return NULL;
}

void btf_clear_prototype(struct prototype *prototype)
{
	g_clear_pointer(&prototype->names, g_ptr_array_unref);
	g_clear_pointer(&prototype->types, g_ptr_array_unref);
}
