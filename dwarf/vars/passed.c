#include "dwarf/vars/passed.h"

#include "dwarf/vars/frame.h"
#include "dwarf/vars/variable.h"

#define WORD_BITS 64
#define MAX_BYTES 128
#define MAX_DEPTH 16

static bool has_pointer_at(struct type *type, uint64_t bit, unsigned depth)
{
	size_t count = 0;
	const struct member *members =
		type->kind == TYPE_STRUCT ? type_members(type, &count) : NULL;

	if (depth > MAX_DEPTH || bit >= 8 * type->size)
		return false;
	if (type->kind == TYPE_ARRAY && type_target(type)->size)
		return has_pointer_at(type_target(type), bit % (8 * type_target(type)->size),
				      depth + 1);
	for (size_t i = 0; i < count; i++)
		if (bit >= members[i].bit_offset &&
		    has_pointer_at(members[i].type, bit - members[i].bit_offset, depth + 1))
			return true;
	return type->kind == TYPE_POINTER && !bit;
}

/*
 * Takes over `pointer`. When Go's runtime moves a stack, it corrects the pointers into it, and so
 * must this: the old stack is soon another goroutine's.
 */
static struct value *follow_stack(const struct site *site, struct value *pointer)
{
	unsigned word = site->binary->machine->word_size;
	struct value *low = frame_keep(site, frame_stack_end(site->entry, false), word);
	struct value *high = frame_keep(site, frame_stack_end(site->entry, true), word);
	struct value *is_inside = value_operate(
		OP_AND, value_operate(OP_LESS, value_add(low, -1), value_ref(pointer)),
		value_operate(OP_LESS, value_ref(pointer), value_ref(high)));
	struct value *moved = value_operate(OP_SUBTRACT, frame_stack_end(site, true), high);

	return value_operate(OP_ADD, pointer, value_operate(OP_MULTIPLY, is_inside, moved));
}

/* `part` is the `bits` of an object of `type` that start at `start`. */
static struct value *keep(const struct site *site, const struct value *part, struct type *type,
			  uint64_t start, uint64_t bits)
{
	if (part->kind == VALUE_UNAVAILABLE)
		return value_ref(part);
	if (part->kind == VALUE_IMPLICIT_POINTER)
		return value_unavailable("is a pointer that was optimised away; try @entry()");
	if (bits <= WORD_BITS && part->kind != VALUE_PIECES) {
		struct value *kept = frame_keep(site, value_ref(part), (bits + 7) / 8);

		return function_language(site->function)->moves_stacks &&
				       has_pointer_at(type, start, 0)
			       ? follow_stack(site, kept)
			       : kept;
	}
	if (bits > 8ULL * MAX_BYTES || (part->kind != VALUE_PIECES && part->kind != VALUE_LOAD))
		return value_unavailable("is too large to keep until the return; try @entry()");

	GArray *pieces = value_piece_array();

	for (guint i = 0; part->pieces && i < part->pieces->len; i++) {
		const struct piece *piece = &g_array_index(part->pieces, struct piece, i);

		value_add_piece(pieces, keep(site, piece->value, type, start, piece->bit_size),
				piece->bit_size);
		start += piece->bit_size;
	}
	for (uint64_t at = 0; !part->pieces && at < bits; at += WORD_BITS) {
		uint64_t width = MIN(bits - at, WORD_BITS);
		g_autoptr(value) word = value_load(
			value_add(value_ref(part->left), (int64_t)at / 8), (width + 7) / 8);

		value_add_piece(pieces, keep(site, word, type, start + at, width), width);
	}
	return value_pieces(pieces);
}

/* NULL if there is no such parameter. */
static struct value *as_passed(const struct site *site, const char *name)
{
	g_autoptr(GPtrArray) variables = variable_list(site->entry, false, NULL);

	for (guint i = 0; variables && i < variables->len; i++) {
		const struct variable *variable = variables->pdata[i];
		struct type *type = variable->value->type;

		if (variable->is_parameter && g_str_equal(variable->name, name))
			return value_typed(keep(site, variable->value, type, 0, 8 * type->size),
					   type);
	}
	return NULL;
}

/* gcc and clang describe what is gone in terms of the registers at the entry. */
static struct value *by_entry_values(const struct site *site, const char *name)
{
	struct site looking = *site;

	looking.looks_back = true;
	return variable_find(&looking, name, NULL);
}

struct value *passed_instead(const struct site *site, const char *name, struct value *found)
{
	bool is_return = site_role_is_return(site->role);

	if (!found || !site->entry || (!is_return && found->kind != VALUE_UNAVAILABLE))
		return found;

	g_autoptr(value) own = found;
	struct value *other = is_return ? as_passed(site, name) : by_entry_values(site, name);

	return other ?: g_steal_pointer(&own);
}

/* A C++ class owns what it points to if it, or a class around it, has a destructor. */
static bool has_owning_pointer(struct type *type, bool is_in_owner, unsigned depth)
{
	size_t count = 0;
	const struct member *members = type_has_members(type) ? type_members(type, &count) : NULL;

	/* Rust's references, slices among them, only borrow. */
	if (depth > MAX_DEPTH || g_str_has_prefix(type->name ?: "", "&"))
		return false;
	if (type->kind == TYPE_ARRAY)
		return has_owning_pointer(type_target(type), is_in_owner, depth + 1);
	is_in_owner |= type->passing != PASSING_PLAIN;
	for (size_t i = 0; i < count; i++)
		if (members[i].kind != MEMBER_STATIC &&
		    has_owning_pointer(members[i].type, is_in_owner, depth + 1))
			return true;
	return is_in_owner && type->kind == TYPE_POINTER;
}

bool passed_owns_memory(const struct site *site, const struct value *object)
{
	struct type *type = object->type;

	return site_role_is_return(site->role) && type && type_has_members(type) &&
	       type->language && value_has_kind(object, VALUE_AT_ENTRY) &&
	       !value_has_kind(object, VALUE_LOAD) &&
	       has_owning_pointer(type, type->language->has_moves, 0);
}

struct value *passed_obstacle(const struct site *site)
{
	if (site->entry)
		return NULL;
	return site->why_no_entry
		       ? value_unavailable("needs a probe at the entry, but %s", site->why_no_entry)
		       : value_unavailable("needs the entry of the same call, so it takes --trace");
}

static struct value *since_entry(enum value_context context)
{
	return value_operate(OP_SUBTRACT, value_context(context),
			     value_at_entry(value_context(context), sizeof(uint64_t)));
}

struct value *passed_duration(const struct site *site)
{
	if (!site_role_is_return(site->role))
		return value_typed(value_unavailable("is known only at a %%return"),
				   type_duration());
	if (!site->entry || frame_is_at_entry(site))
		return value_typed(passed_obstacle(site) ?: value_constant(0), type_duration());
	return value_typed(since_entry(CONTEXT_TIME), type_duration());
}

/* The two clocks are read at slightly different times. A fiber may end its call in another thread.
 */
struct value *passed_cpu_time(const struct site *site)
{
	g_autoptr(value) duration = passed_duration(site);

	if (duration->kind != VALUE_OPERATION)
		return g_steal_pointer(&duration);
	if (function_language(site->function)->moves_stacks)
		return value_typed(
			value_unavailable(
				"is a thread's, and goroutines take turns on those; --profile tells their times apart"),
			type_duration());

	g_autoptr(value) running = since_entry(CONTEXT_CPU_TIME);
	g_autoptr(value) is_less = value_operate(OP_BELOW, value_ref(running), value_ref(duration));
	g_autoptr(value) least = value_choose(is_less, value_ref(running), value_ref(duration));
	g_autoptr(value) has_stayed =
		value_operate(OP_EQUAL, since_entry(CONTEXT_THREAD_ID), value_constant(0));

	return value_typed(value_choose(has_stayed, value_ref(least), value_failed()),
			   type_duration());
}
