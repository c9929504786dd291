#include "dwarf/values/type.h"

#include <string.h>

#define MAX_INDIRECTIONS 16
#define MAX_SIZE (1ULL << 48)

static void free_type(void *data)
{
	struct type *type = data;

	g_clear_pointer(&type->members, g_array_unref);
	g_clear_pointer(&type->enumerators, g_array_unref);
	g_free(type->source);
	g_free(type->name);
	g_free(type);
}

GPtrArray *type_array(void)
{
	return g_ptr_array_new_with_free_func(free_type);
}

struct type *type_new(GPtrArray *owner, enum type_kind kind, uint64_t size)
{
	struct type *type = g_new0(struct type, 1);

	type->kind = kind;
	type->size = size < MAX_SIZE ? size : 0;
	g_ptr_array_add(owner, type);
	return type;
}

struct type *type_integer(unsigned size, bool is_signed)
{
#define INTEGER(text, bytes, sign)                                                                 \
	{                                                                                          \
		.kind = TYPE_INTEGER, .name = (text), .size = (bytes), .is_signed = (sign)         \
	}
	static struct type integers[] = {
		INTEGER("u8", 1, false),  INTEGER("s8", 1, true),   INTEGER("u16", 2, false),
		INTEGER("s16", 2, true),  INTEGER("u32", 4, false), INTEGER("s32", 4, true),
		INTEGER("u64", 8, false), INTEGER("s64", 8, true),
	};
#undef INTEGER

	return &integers[2 * MIN(g_bit_storage(size) - 1, 3) + is_signed];
}

struct type *type_intern(struct type wanted)
{
	static GHashTable *interned;
	g_autofree char *key = g_strdup_printf(
		"%d %d %d %d %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %p %s", wanted.kind,
		wanted.display, wanted.is_signed, wanted.in_user_memory, wanted.size, wanted.count,
		(void *)wanted.target, wanted.name ?: "");

	interned = interned ?: g_hash_table_new(g_str_hash, g_str_equal);

	struct type *type = g_hash_table_lookup(interned, key);

	if (!type) {
		wanted.name = g_strdup(wanted.name);
		type = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_insert(interned, g_steal_pointer(&key), type);
	}
	return type;
}

struct type *type_array_of(struct type *element, uint64_t count, enum type_display display)
{
	return type_intern((struct type){ .kind = TYPE_ARRAY,
					  .size = count * element->size,
					  .count = count,
					  .target = element,
					  .display = display });
}

struct type *type_pointer_to(struct type *target, unsigned size)
{
	return type_intern((struct type){ .kind = TYPE_POINTER, .size = size, .target = target });
}

static void expand(struct type *type)
{
	void (*fill_in)(struct type *) = type->expand;

	type->expand = NULL;
	if (fill_in)
		fill_in(type);
}

struct type *type_target(struct type *type)
{
	static struct type nothing = { .kind = TYPE_VOID, .name = "void" };

	expand(type);
	return type->target ?: &nothing;
}

const struct member *type_members(struct type *type, size_t *count)
{
	expand(type);
	*count = type->members ? type->members->len : 0;
	return *count ? &g_array_index(type->members, struct member, 0) : NULL;
}

const struct enumerator *type_enumerators(struct type *type, size_t *count)
{
	expand(type);
	*count = type->enumerators ? type->enumerators->len : 0;
	return *count ? &g_array_index(type->enumerators, struct enumerator, 0) : NULL;
}

const struct enumerator *type_enumerator_named(struct type *type, const char *name)
{
	size_t count;
	const struct enumerator *all = type_enumerators(type, &count);

	for (size_t i = 0; i < count; i++)
		if (g_str_equal(all[i].name, name))
			return &all[i];
	return NULL;
}

const char *type_enumerator(struct type *type, uint64_t number)
{
	uint64_t mask = type->size < 8 ? (1ULL << 8 * type->size) - 1 : UINT64_MAX;
	size_t count;
	const struct enumerator *all = type_enumerators(type, &count);

	for (size_t i = 0; i < count; i++)
		if (((all[i].number ^ number) & mask) == 0)
			return all[i].name;
	return NULL;
}

bool type_is(const struct type *type, const char *scope, const char *name)
{
	size_t length = strlen(name);

	if (!type->tag || strncmp(type->tag, name, length) != 0 ||
	    (type->tag[length] && type->tag[length] != '<'))
		return false;

	g_autofree char *full = type->details->full_name(type, true);

	return full && g_str_has_prefix(full, scope);
}

struct type *type_parameter(const struct type *type, unsigned position)
{
	return type->details ? type->details->parameter(type, position) : NULL;
}

bool type_is_scalar(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL || type->kind == TYPE_ENUM ||
	       type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

bool type_has_members(const struct type *type)
{
	return type->kind == TYPE_STRUCT || (type->kind == TYPE_OTHER && type->language);
}

bool type_is_character(const struct type *type)
{
	return type->is_char && type->size == 1 &&
	       (type->is_signed || g_strcmp0(type->name, "char") == 0);
}

static char *spell(struct type *type, bool is_full)
{
	GString *name = g_string_new(NULL);

	/* Like perf, this shows an array as a pointer. */
	for (; !type->name && name->len < MAX_INDIRECTIONS; type = type_target(type))
		g_string_prepend_c(name, type->kind == TYPE_REFERENCE ? '&' : '*');

	g_autofree char *full =
		is_full && type->details ? type->details->full_name(type, false) : NULL;

	return g_string_free(g_string_prepend(name, full ?: type->name ?: "?"), false);
}

char *type_name(struct type *type)
{
	return spell(type, false);
}

char *type_full_name(struct type *type)
{
	return spell(type, true);
}

struct type *type_duration(void)
{
	return type_intern((struct type){
		.kind = TYPE_INTEGER, .size = sizeof(uint64_t), .display = DISPLAY_DURATION });
}
