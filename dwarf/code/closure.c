#include "dwarf/code/closure.h"

#include "dwarf/code/flowgraph.h"

#include <string.h>

static bool ends_in(const char *name, size_t length, const char *end, size_t end_length)
{
	return length >= end_length && memcmp(name + length - end_length, end, end_length) == 0;
}

/*
 * Go numbers a closure after its function: `f.func1`, `f.func1.2`, `f-range1`. This is the length
 * without the last such number, or 0 if there is none.
 */
static size_t without_number(const char *name, size_t length)
{
	static const char *const marks[] = { ".func", "-range", "." };
	size_t end = length;

	while (end && g_ascii_isdigit(name[end - 1]))
		end--;
	for (size_t i = 0; end < length && i < G_N_ELEMENTS(marks); i++)
		if (ends_in(name, end, marks[i], strlen(marks[i])))
			return end - strlen(marks[i]);
	return 0;
}

size_t closure_package_length(const char *function)
{
	const char *last = g_strrstr_len(function, (gssize)strcspn(function, "[("), "/");
	const char *dot = strchr(last ?: function, '.');

	return dot ? (size_t)(dot + 1 - function) : 0;
}

/*
 * Where f is inlined in g, Go 1.21 to 1.25 name its closure `pkg.g.f.func1`. So the stem need only
 * end as the function's name does.
 */
static bool is_stem_of(const char *name, size_t stem, const char *function, size_t length)
{
	size_t package = closure_package_length(function);

	return package && package < length &&
	       ends_in(name, stem, function + package - 1, length - package + 1);
}

static const char *go_name(struct scope *instance)
{
	return die_language(&instance->die)->has_own_compiler ? die_name(&instance->die) : NULL;
}

bool closure_is(struct scope *instance)
{
	const char *name = go_name(instance);

	return name && without_number(name, strlen(name)) > closure_package_length(name);
}

bool closure_is_in(struct scope *instance, const char *function)
{
	const char *name = go_name(instance);
	size_t length = strlen(function);

	if (!name || strncmp(name, function, length) != 0 ||
	    (name[length] != '.' && name[length] != '-'))
		return false;
	for (size_t stem = strlen(name); (stem = without_number(name, stem));)
		if (is_stem_of(name, stem, function, length))
			return true;
	return false;
}

/* What is written in a loop's body may be numbered with the function that has the loop. */
static bool is_named_after(const char *name, const char *outer)
{
	size_t stem = without_number(name, strlen(name));
	const char *loop = strstr(outer, "-range");

	return is_stem_of(name, stem, outer, strlen(outer)) ||
	       (loop && is_stem_of(name, stem, outer, (size_t)(loop - outer)));
}

/* The row with the lowest line, of those that are not from a call inlined in the copy. */
static const struct line_row *top_row(struct function *function, const struct scope *copy)
{
	const GArray *rows = function_rows(function);
	const struct line_row *top = NULL;

	for (guint r = 0; r < copy->ranges->len; r++) {
		struct range range = g_array_index(copy->ranges, struct range, r);

		for (guint i = function_first_row(function, range.start); i < rows->len; i++) {
			const struct line_row *row = &g_array_index(rows, struct line_row, i);

			if (row->address >= range.end)
				break;
			if (row->line && (!top || row->line < top->line) &&
			    scope_instance(scope_at(function->scopes, row->address)) == copy)
				top = row;
		}
	}
	return top;
}

/* Go puts an instruction in the block that has its line, also if it is a closure's. */
static struct scope *block_at(struct function *function, struct scope *instance, uint64_t address)
{
	const GPtrArray *scopes = scope_list(function->scopes);
	struct scope *innermost = instance;

	for (guint i = instance->position + 1; i < scopes->len; i++) {
		struct scope *block = scopes->pdata[i];

		if (block->kind == SCOPE_BLOCK && block->parent == innermost &&
		    scope_holds(block, address))
			innermost = block;
	}
	return innermost;
}

struct scope *closure_surroundings(struct function *function, struct scope *copy,
				   struct closure_start *start)
{
	const char *name = copy->kind == SCOPE_INLINED ? go_name(copy) : NULL;

	for (struct scope *call = copy; name && call->parent; call = scope_instance(call->parent)) {
		struct scope *caller = scope_instance(call->parent);

		if (!is_named_after(name, die_name(&caller->die) ?: ""))
			continue;

		const struct line_row *top = top_row(function, copy);

		if (!top)
			return NULL;

		unsigned declared = function_declared_line(function, copy);
		unsigned line = declared ?: top->line;

		/* The name is not enough: one that an inlined call brings along may get it too. */
		if (function_declared_line(function, caller) <= line && line <= call->call_line &&
		    place_same_file(function_row_file(function, top),
				    die_file(function->binary, &call->die, DW_AT_call_file))) {
			*start = (struct closure_start){ declared ?: line - 1, line };
			return block_at(function, caller, top->address);
		}
	}
	return NULL;
}
