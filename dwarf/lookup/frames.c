#include "dwarf/lookup/frames.h"

#include "dwarf/code/decode.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/lookup/unit_line.h"

#include <string.h>

struct position {
	uint64_t address;
	struct scope *scope;
	const struct source_file *file;
	unsigned line;
};

static guint hash_position(const void *position)
{
	return g_int64_hash(&((const struct position *)position)->address);
}

static gboolean is_same_position(const void *left, const void *right)
{
	const struct position *a = left, *b = right;

	return a->address == b->address && a->scope == b->scope && a->file == b->file &&
	       a->line == b->line;
}

static void *cache_new(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(hash_position, is_same_position, g_free, g_free);
}

static GHashTable *cache_of(struct binary *binary)
{
	return binary_part(binary, cache_new, (GDestroyNotify)g_hash_table_unref);
}

/* Frees `text`. */
static const char *intern(char *text)
{
	const char *interned = g_intern_string(text);

	g_free(text);
	return interned;
}

/*
 * Equal functions may share one body, whose lines are those of the one that has the DIE. A name
 * that is better known than that one is an alias.
 */
static const struct symbol *described_symbol(struct function *function, const struct symbol *best)
{
	Dwarf_Die *die = function && function->root ? &function->root->die : NULL;
	const char *name = die ? die_linkage_name(die) ?: die_name(die) : NULL;

	if (!best || !name)
		return best;

	g_autoptr(GPtrArray) all =
		symtab_starting_at(binary_symtab(function->binary), best->address);

	for (guint i = 0; i < all->len; i++) {
		const struct symbol *other = all->pdata[i];
		g_autofree char *stem = demangle_stem(other->name, NULL);

		if (g_str_equal(stem, name) && other->is_global == best->is_global &&
		    strspn(name, "_") == strspn(best->name, "_"))
			return other;
	}
	return best;
}

/*
 * By its symbol where it has one, since DWARF knows `malloc` only as `__libc_malloc`. The suffixes
 * of clones and parts are left out. In Go a number is part of the name: `main.init.0`.
 */
static char *outermost_name(struct function *function, const struct symbol *symbol)
{
	if (!symbol)
		return function ? function_name(function) : NULL;

	enum symbol_role role;
	g_autofree char *stem = demangle_stem(symbol->name, &role);
	bool is_whole = function && function_language(function)->has_packages && role != ROLE_STUB;

	return demangle_name(is_whole ? symbol->name : stem, false);
}

static void add_item(struct frames *frames, char *name, const struct position *at)
{
	bool has_line = at->file && at->line;

	frames->items[frames->count++] =
		(struct source_frame){ intern(name),
				       has_line ? g_intern_string(at->file->name) : NULL,
				       has_line ? at->line : 0 };
}

/*
 * A symbol without a size reaches to the next. In a stripped file the next function may have lost
 * its own, so there it reaches only as far as its code runs on.
 */
static bool ends_before(struct binary *binary, const struct symbol *symbol, uint64_t address)
{
	uint64_t furthest = symbol->address;
	struct insn insn;

	if (symbol->size || binary->kind != BINARY_USER || binary->debug ||
	    elffile_section(binary->file, ".symtab"))
		return false;
	for (uint64_t at = symbol->address;
	     at < address && decode_one(binary, at, &insn) && at + insn.size <= address;
	     at += insn.size) {
		if (insn.flow == FLOW_BRANCH)
			furthest = MAX(furthest, insn.target);
		if (insn.flow > FLOW_BRANCH && at >= furthest)
			return true;
	}
	return false;
}

/* Each function is at the line where it calls the one that is inlined into it. */
static struct frames *describe(struct binary *binary, struct function *function, struct position at)
{
	const struct symbol *symbol = symtab_function_at(binary_symtab(binary), at.address);
	size_t most = 1 + (at.scope ? at.scope->depth : 0);
	struct frames *frames = g_malloc0(sizeof(*frames) + most * sizeof(*frames->items));

	if (symbol && ends_before(binary, symbol, at.address)) {
		add_item(frames, NULL, &at);
		return frames;
	}
	for (; at.scope && at.scope->parent; at.scope = at.scope->parent) {
		if (at.scope->kind != SCOPE_INLINED)
			continue;
		add_item(frames, function_instance_name(function, at.scope), &at);
		at.file = die_file(binary, &at.scope->die, DW_AT_call_file);
		at.line = at.scope->call_line;
	}

	const struct symbol *described = described_symbol(function, symbol);
	g_autofree char *name = outermost_name(function, described);
	g_autofree char *partner = name && function && function->root && binary->kind == BINARY_USER
					   ? fold_partner(function, described)
					   : NULL;

	add_item(frames, fold_shown_name(name, partner), &at);
	if (symbol) {
		frames->symbol = intern(demangle_name(symbol->name, false));
		frames->start = symbol->address;
	}
	return frames;
}

static const struct frames *keep(struct binary *binary, struct position key, struct frames *frames)
{
	g_hash_table_insert(cache_of(binary), g_memdup2(&key, sizeof(key)), frames);
	return frames;
}

const struct frames *frames_at(struct binary *binary, uint64_t address)
{
	struct position key = { .address = address }, at = key;
	const struct frames *known = g_hash_table_lookup(cache_of(binary), &key);

	if (known)
		return known;

	struct function *function = function_at(binary, address);
	const struct line_row *row = function ? function_row_at(function, address) : NULL;

	if (function && function->scopes)
		at.scope = scope_at(function->scopes, address);
	if (row) {
		at.file = function_row_file(function, row);
		at.line = row->line;
	} else if (!at.scope) {
		at.file = unit_line_at(binary, address, &at.line);
	}
	return keep(binary, key, describe(binary, function, at));
}

const struct frames *frames_of_statement(struct function *function, uint64_t address,
					 struct scope *scope, const struct source_file *file,
					 unsigned line)
{
	struct position key = { address, scope, file, line };

	return g_hash_table_lookup(cache_of(function->binary), &key)
		       ?: keep(function->binary, key, describe(function->binary, function, key));
}
