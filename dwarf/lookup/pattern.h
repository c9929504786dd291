/* Whether what was typed, a name or a glob, means a DIE, a symbol or a source file. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/names/name.h"

struct pattern {
	struct binary *binary;
	const char *text;
	struct name *name; /* NULL for a glob */
	char *needle; /* is in the symbol of every match; may be empty */
};

/* Borrows `text`. */
struct pattern pattern_of(struct binary *binary, const char *text, bool is_glob);
void pattern_clear(struct pattern *pattern);
typedef struct pattern pattern;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pattern, pattern_clear)

/* These give the function's readable name, without parameters, if it matches. Else NULL. */
char *pattern_match_die(const struct pattern *pattern, Dwarf_Die *die);
char *pattern_match_symbol(const struct pattern *pattern, const char *symbol);
/* Quick tests that rule out most DIEs, by a linkage name that may be NULL, and most symbols. */
bool pattern_may_match_linkage(const struct pattern *pattern, const char *symbol);
bool pattern_may_match_symbol(const struct pattern *pattern, const char *symbol);

/* Whether a source path, as the user typed it, is `file` or its last components. May be a glob. */
bool pattern_matches_file(const char *typed, const struct source_file *file);
