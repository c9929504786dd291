#include "dwarf/code/closure.h"

#include <string.h>

/* Go numbers a closure after its function: `f.func1`, `f.func1.2`, `f-range1`. */
#define SUFFIX "(\\.func|\\.|-range)[0-9]+"

static bool has_suffix(const char *name, const char *function, size_t length, const char *pattern)
{
	return strncmp(name, function, length) == 0 &&
	       g_regex_match_simple(pattern, name + length, G_REGEX_RAW, 0);
}

static const char *go_name(struct scope *instance)
{
	return die_language(&instance->die)->has_own_compiler ? die_name(&instance->die) : NULL;
}

bool closure_is_in(struct scope *instance, const char *function)
{
	const char *name = go_name(instance);

	return name && has_suffix(name, function, strlen(function), "^(" SUFFIX ")+$");
}

/* What is written in a loop's body may be numbered with the function that has the loop. */
static bool is_named_after(const char *name, const char *outer)
{
	const char *loop = strstr(outer, "-range");

	return has_suffix(name, outer, strlen(outer), "^" SUFFIX "$") ||
	       (loop && has_suffix(name, outer, (size_t)(loop - outer), "^" SUFFIX "$"));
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

struct scope *closure_surroundings(struct function *function, struct scope *copy, unsigned *line)
{
	const char *name = copy->kind == SCOPE_INLINED ? go_name(copy) : NULL;

	for (struct scope *call = copy; name && call->parent; call = scope_instance(call->parent)) {
		struct scope *caller = scope_instance(call->parent);

		if (!is_named_after(name, die_name(&caller->die) ?: ""))
			continue;

		const struct line_row *top = top_row(function, copy);

		if (!top)
			return NULL;
		/* The name is not enough: one that an inlined call brings along may get it too. */
		*line = function_declared_line(function, copy) ?: top->line;
		if (function_declared_line(function, caller) <= *line && *line <= call->call_line)
			return block_at(function, caller, top->address);
	}
	return NULL;
}
